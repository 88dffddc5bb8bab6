/* Adds an optimizer step for each variable that has a gradient. */
#include "engine/passes/passes.h"

void nnt_pass_add_updates(nnt_graph *graph, const nnt_compile_options *options)
{
    const nnt_optimizer *optimizer = options->optimizer;
    for (size_t i = 0; i < graph->n_variables; i++) {
        const nnt_tensor *tensor = graph->variables[i];
        if (!tensor || !tensor->gradient)
            continue;
        graph->layer = tensor->variable->name;
        optimizer->def->emit_update(graph, optimizer, tensor->variable, tensor->gradient);
    }
}

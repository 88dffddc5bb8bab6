/* Keeps frozen weights narrow. Until the last pass they look like any other; then each reader gets
 * a float32 copy of its own, made just before it runs and gone right after. */
#include "engine/passes/widen.h"

#include "engine/network/network.h"
#include "engine/ops/attention.h"
#include "engine/ops/form.h"
#include "engine/ops/lookup.h"
#include "engine/passes/lower.h"
#include "engine/passes/passes.h"

enum {
    LEAST_NARROWED_BYTES = 64 << 10
};

/* Products and lookups. What attention or any other op reads may be a mask, or positions. */
static bool bears_rounding(const nnt_node *reader)
{
    return reader->op == &nnt_op_embedding ||
           (reader->op->flops && reader->op != &nnt_op_attention);
}

static bool is_large_frozen_matrix(const nnt_variable *variable)
{
    return variable->role == NNT_WEIGHT && !variable->trained && variable->type.shape.rank >= 2 &&
           nnt_type_bytes(&variable->type) >= LEAST_NARROWED_BYTES &&
           (!variable->stored || variable->stored->element == NNT_ELEMENT_FLOAT);
}

static void narrow_if_suited(nnt_model *model, const nnt_variable *read)
{
    nnt_variable *whole = model->variables.items[(read->whole ? read->whole : read)->index];
    if (whole->form != NNT_FORM_FP32 || !is_large_frozen_matrix(whole))
        return;
    whole->form = model->precision.frozen_form;
    for (size_t i = 0; i < whole->n_tiles; i++)
        whole->tiles[i]->form = whole->form;
}

int nnt_model_narrow_frozen(nnt_model *model, nnt_error *err)
{
    if (model->precision.frozen_form == NNT_FORM_FP32)
        return 0;
    NNT_AUTO(nnt_graph) graph = NULL;
    NNT_TRY(nnt_lower(model, NNT_MODE_INFER, model->batch_size, &graph, err));
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const nnt_node *node = graph->nodes.items[n];
        for (size_t i = 0; bears_rounding(node) && i < node->n_inputs; i++) {
            const nnt_tensor *root = node->inputs[i] ? nnt_tensor_root(node->inputs[i]) : NULL;
            if (root && root->variable)
                narrow_if_suited(model, root->variable);
        }
    }
    return 0;
}

static nnt_tensor *widened(nnt_graph *graph, nnt_tensor *x)
{
    const nnt_variable *variable = nnt_tensor_root(x)->variable;
    if (!variable || variable->form == NNT_FORM_FP32)
        return x;
    nnt_tensor *narrow = nnt_graph_variable(graph, variable);
    size_t words = nnt_variable_bytes(variable) / sizeof(int32_t);
    narrow->type = (nnt_type){.shape = NNT_SHAPE(words), .dtype = NNT_INT32};
    return NNT_EMIT(graph, &nnt_op_widen, x == narrow ? &variable->type : &x->type, narrow);
}

static bool has_narrow_variables(const nnt_graph *graph)
{
    for (size_t i = 0; i < graph->n_variables; i++) {
        if (graph->variables[i] && graph->variables[i]->variable->form != NNT_FORM_FP32)
            return true;
    }
    return false;
}

void nnt_pass_widen(nnt_graph *graph, const nnt_compile_options *options)
{
    if (!has_narrow_variables(graph))
        return;
    nnt_nodes nodes = nnt_graph_take_nodes(graph);
    for (size_t n = 0; n < nodes.count && !graph->failure.code; n++) {
        nnt_node *node = nodes.items[n];
        graph->layer = node->layer;
        for (size_t i = 0; !(node->op->flags & NNT_OP_VIEW) && i < node->n_inputs; i++) {
            if (node->inputs[i])
                node->inputs[i] = widened(graph, node->inputs[i]);
        }
        nnt_graph_keep(graph, node);
    }
    nnt_pass_prune(graph, options);
}

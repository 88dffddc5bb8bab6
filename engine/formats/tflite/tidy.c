/* Makes a TFLite graph ready for its file. */
#include "engine/formats/tflite/graph.h"

#include "base/checked.h"

static void count_readers(nnt_tfl_graph *graph)
{
    for (size_t i = 0; i < graph->inputs.count; i++)
        graph->inputs.items[i]->n_readers++;
    for (size_t i = 0; i < graph->outputs.count; i++)
        graph->outputs.items[i]->n_readers++;
    for (size_t t = graph->tensors.count; t-- > 0;) {
        const nnt_tfl_tensor *tensor = graph->tensors.items[t];
        const nnt_tfl_operator *op = tensor->n_readers ? tensor->producer : NULL;
        for (size_t i = 0; op && i < op->n_inputs; i++) {
            if (op->inputs[i])
                op->inputs[i]->n_readers++;
        }
    }
}

/* Runtimes differ on whether the other operators obey the option. */
static bool takes_activation(const nnt_tfl_operator *op)
{
    bool obeys = op->builtin == NNT_TFL_CONV_2D || op->builtin == NNT_TFL_DEPTHWISE_CONV_2D ||
                 op->builtin == NNT_TFL_FULLY_CONNECTED || op->builtin == NNT_TFL_ADD;
    return obeys && !op->options.fields[nnt_tfl_builtin_traits[op->builtin].fused_field];
}

static void fuse_activation(nnt_tfl_tensor *y)
{
    nnt_tfl_builtin activation = y->producer->builtin;
    if (activation != NNT_TFL_RELU && activation != NNT_TFL_RELU6)
        return;
    nnt_tfl_tensor *x = y->producer->inputs[0];
    nnt_tfl_operator *op = x->producer;
    if (x->n_readers != 1 || !op || !takes_activation(op))
        return;
    size_t field = nnt_tfl_builtin_traits[op->builtin].fused_field;
    op->options.fields[field] =
        activation == NNT_TFL_RELU ? NNT_TFL_FUSED_RELU : NNT_TFL_FUSED_RELU6;
    op->options.count = nnt_max(op->options.count, field + 1);
    op->output = y;
    y->producer = op;
    x->n_readers = 0;
}

void nnt_tfl_tidy(nnt_tfl_graph *graph)
{
    nnt_tfl_tensors *tensors = &graph->tensors;
    count_readers(graph);
    for (size_t i = 0; i < tensors->count; i++) {
        if (tensors->items[i]->n_readers && tensors->items[i]->producer)
            fuse_activation(tensors->items[i]);
    }
    size_t kept = 0;
    for (size_t i = 0; i < tensors->count; i++) {
        nnt_tfl_tensor *tensor = tensors->items[i];
        tensor->index = (int32_t)kept;
        if (tensor->n_readers)
            tensors->items[kept++] = tensor;
    }
    tensors->count = kept;
}

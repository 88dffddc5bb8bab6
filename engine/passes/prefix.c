/* Finds a frozen prefix in a graph that has just been lowered, and cuts the graph there. */
#include "engine/passes/prefix.h"

#include <string.h>

#include "base/checked.h"
#include "engine/ops/boundary.h"
#include "engine/ops/prefix.h"
#include "engine/passes/lower.h"

/* What a tensor depends on. A node's outputs are of the highest kind among its inputs. */
typedef enum {
    CONSTANT,
    OF_SAMPLE,
    VARYING,
} dependence;

typedef struct {
    dependence *of_tensor;
    dependence *of_node;
    bool *is_output;
    nnt_tensor *outputs[NNT_MAX_PREFIX_OUTPUTS];
    size_t n_outputs; /* It may be over the limit. */
} analysis;

static dependence dependence_of(const nnt_model *model, const nnt_node *node, const analysis *found)
{
    if (node->op == &nnt_op_input)
        return ((const nnt_input_attrs *)node->attrs)->slot < model->n_inputs ? OF_SAMPLE : VARYING;
    if ((node->op->is_random && node->op->is_random(node)) ||
        (node->op->flags & (NNT_OP_RESULT | NNT_OP_UPDATE | NNT_OP_MIXES_SAMPLES)))
        return VARYING;
    dependence highest = CONSTANT;
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i] && found->of_tensor[node->inputs[i]->id] > highest)
            highest = found->of_tensor[node->inputs[i]->id];
    }
    return highest;
}

/* Sets `*out` to whether training changes each variable, by its index, for the caller to free().
 * Only a training step shows which statistics move. */
static int find_changing(const nnt_model *model, bool **out, nnt_error *err)
{
    size_t n_variables = model->variables.count + model->variables.n_parts;
    NNT_AUTO_FREE bool *changes = nnt_calloc(n_variables, sizeof *changes);
    if (!changes)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < n_variables; i++)
        changes[i] = model->variables.items[i]->trained;
    NNT_AUTO(nnt_graph) step = NULL;
    NNT_TRY(nnt_lower(model, NNT_MODE_TRAIN, model->batch_size, &step, err));
    for (size_t n = 0; n < step->nodes.count; n++) {
        const nnt_node *node = step->nodes.items[n];
        for (size_t i = 1; (node->op->flags & NNT_OP_UPDATE) && i < node->n_inputs; i++) {
            if (node->inputs[i] && node->inputs[i]->variable)
                changes[node->inputs[i]->variable->index] = true;
        }
    }
    *out = NNT_MOVE(changes);
    return 0;
}

/* An input that the head reads as it is comes from the dataset as before. */
static void note_outputs(const nnt_node *reader, analysis *found)
{
    for (size_t i = 0; i < reader->n_inputs; i++) {
        nnt_tensor *input = reader->inputs[i];
        if (!input || found->of_tensor[input->id] != OF_SAMPLE || found->is_output[input->id] ||
            input->producer->op == &nnt_op_input)
            continue;
        found->is_output[input->id] = true;
        if (found->n_outputs < NNT_MAX_PREFIX_OUTPUTS)
            found->outputs[found->n_outputs] = input;
        found->n_outputs++;
    }
}

static int analyse(nnt_graph *graph, const nnt_model *model, const bool *changes, analysis *found,
                   nnt_error *err)
{
    *found = (analysis){
        .of_tensor = nnt_graph_alloc(graph, graph->n_tensors, sizeof(dependence)),
        .of_node = nnt_graph_alloc(graph, graph->nodes.count, sizeof(dependence)),
        .is_output = nnt_graph_alloc(graph, graph->n_tensors, sizeof(bool)),
    };
    if (!found->of_tensor || !found->of_node || !found->is_output)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < graph->n_variables; i++) {
        if (graph->variables[i] && changes[i])
            found->of_tensor[graph->variables[i]->id] = VARYING;
    }
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const nnt_node *node = graph->nodes.items[n];
        found->of_node[n] = dependence_of(model, node, found);
        for (size_t i = 0; i < node->n_outputs; i++)
            found->of_tensor[node->outputs[i]->id] = found->of_node[n];
        if (found->of_node[n] == VARYING)
            note_outputs(node, found);
    }
    return 0;
}

/* Leaves `out` without outputs unless each has the samples along its first axis. */
static int describe(const nnt_model *model, const bool *changes, nnt_mode mode, size_t samples,
                    nnt_prefix *out, nnt_error *err)
{
    NNT_AUTO(nnt_graph) graph = NULL;
    analysis found;
    NNT_TRY(nnt_lower(model, mode, samples, &graph, err));
    NNT_TRY(analyse(graph, model, changes, &found, err));
    *out = (nnt_prefix){0};
    if (found.n_outputs > NNT_MAX_PREFIX_OUTPUTS)
        return 0;
    for (size_t i = 0; i < found.n_outputs; i++) {
        const nnt_type *type = &found.outputs[i]->type;
        if (type->dtype != NNT_FLOAT32 || type->shape.rank == 0 || type->shape.dims[0] != samples)
            return 0;
        out->elements[i] = nnt_shape_count(&type->shape) / samples;
    }
    out->n_outputs = found.n_outputs;
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const nnt_node *node = graph->nodes.items[n];
        if (found.of_node[n] == OF_SAMPLE && node->op->flops)
            out->flops += node->op->flops(node) / (double)samples;
    }
    return 0;
}

/* One batch size could equal some other axis by chance, and a batch of 1 may be lowered in a way
 * of its own. So three must agree. A network that cannot take them all has no prefix. */
int nnt_prefix_find(const nnt_model *model, nnt_mode mode, nnt_prefix *out, nnt_error *err)
{
    NNT_AUTO_FREE bool *changes = NULL;
    NNT_TRY(find_changing(model, &changes, err));
    NNT_TRY(describe(model, changes, mode, model->batch_size, out, err));
    const size_t others[] = {1, model->batch_size + 1};
    for (size_t i = 0; i < NNT_COUNT(others) && out->n_outputs; i++) {
        nnt_prefix other;
        if (describe(model, changes, mode, others[i], &other, NULL) < 0 ||
            other.n_outputs != out->n_outputs ||
            memcmp(other.elements, out->elements, sizeof other.elements) != 0)
            out->n_outputs = 0;
    }
    return 0;
}

static void keep_prefix(nnt_graph *graph, const analysis *found)
{
    nnt_nodes nodes = nnt_graph_take_nodes(graph);
    for (size_t n = 0; n < nodes.count; n++) {
        if (found->of_node[n] != VARYING)
            nnt_graph_keep(graph, nodes.items[n]);
    }
    for (size_t i = 0; i < found->n_outputs; i++)
        NNT_EMIT(graph, &nnt_op_store_prefix, &i, found->outputs[i]);
}

/* Gives the tensor another producer, so that its readers need not change. */
static void read_from_slot(nnt_graph *graph, nnt_tensor *tensor, size_t slot)
{
    graph->layer = tensor->producer->layer;
    nnt_input_attrs attrs = {slot, nnt_type_of_floats(tensor->type.shape)};
    nnt_node *input = nnt_graph_emit(graph, &nnt_op_input, &attrs, NULL, 0)->producer;
    if (graph->failure.code)
        return;
    input->outputs[0] = tensor;
    tensor->producer = input;
    tensor->type = attrs.type;
}

static void keep_head(nnt_graph *graph, const analysis *found, size_t first_slot)
{
    nnt_nodes nodes = nnt_graph_take_nodes(graph);
    for (size_t i = 0; i < found->n_outputs; i++)
        read_from_slot(graph, found->outputs[i], first_slot + i);
    for (size_t n = 0; n < nodes.count; n++) {
        if (found->of_node[n] != OF_SAMPLE || nodes.items[n]->op == &nnt_op_input)
            nnt_graph_keep(graph, nodes.items[n]);
    }
}

int nnt_prefix_cut(nnt_graph *graph, const nnt_model *model, nnt_mode mode, nnt_error *err)
{
    if (!(mode & (NNT_GIVES_PREFIX | NNT_TAKES_PREFIX)))
        return 0;
    NNT_AUTO_FREE bool *changes = NULL;
    NNT_TRY(find_changing(model, &changes, err));
    analysis found;
    NNT_TRY(analyse(graph, model, changes, &found, err));
    if (found.n_outputs > NNT_MAX_PREFIX_OUTPUTS)
        return nnt_fail(err, -EINVAL, "the frozen layers have too many outputs to be cached");
    if (mode & NNT_GIVES_PREFIX)
        keep_prefix(graph, &found);
    else
        keep_head(graph, &found, nnt_first_prefix_slot(model));
    return nnt_graph_status(graph, err);
}

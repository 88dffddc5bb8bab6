/* Declares and lowers the adapters that the key `lora` asks for. They are PEFT's: A starts uniform
 * within 1 / sqrt(inputs), and B as zeros, so a new adapter changes nothing. */
#include "engine/layers/adapter.h"

#include <string.h>

#include "engine/model/model.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/conv.h"
#include "engine/ops/matmul.h"
#include "engine/ops/movement.h"
#include "engine/ops/unary.h"
#include "engine/ops/window.h"

void nnt_lower_list_adapter(nnt_lowering *at, const nnt_adapter *adapter)
{
    if (!at->survey || at->graph->failure.code)
        return;
    nnt_adapter *listed = nnt_region_copy(&at->survey->region, adapter, sizeof *adapter);
    if (!listed) {
        nnt_graph_fail_memory(at->graph);
        return;
    }
    listed->next = at->survey->training.tuning.adapters;
    at->survey->training.tuning.adapters = listed;
}

/* PEFT's name for a factor of "x.weight" is "x.lora_A.weight". Any other name gains ".lora_A". */
static char *name_factor(nnt_region *region, const char *weight, char letter)
{
    static const char ending[] = ".weight";
    size_t length = strlen(weight);
    if (length > strlen(ending) && strcmp(weight + length - strlen(ending), ending) == 0)
        return nnt_region_format(region, "%.*s.lora_%c%s", (int)(length - strlen(ending)), weight,
                                 letter, ending);
    return nnt_region_format(region, "%s.lora_%c", weight, letter);
}

/* The number in a name such as onnx::MatMul_123 changes from one export to the next, so the node's
 * name, if it is its own, is the better one to carry an adapter over by. */
static const char *lasting_name(const nnt_model *model, const nnt_variable *weight)
{
    if (!weight->file_name)
        return strchr(weight->name, ':') + 1;
    bool by_node = weight->node && strncmp(weight->file_name, "onnx::", strlen("onnx::")) == 0;
    for (const nnt_adapter *other = model->training.tuning.adapters; by_node && other;
         other = other->next)
        by_node = !other->weight->node || strcmp(other->weight->node, weight->node) != 0;
    return by_node ? weight->node : weight->file_name;
}

static const nnt_variable *declare_factor(nnt_lowering *at, const nnt_variable *weight, char letter,
                                          nnt_shape shape)
{
    nnt_region *region = &at->survey->region;
    const char *stem = lasting_name(at->model, weight);
    char *name = name_factor(region, stem, letter);
    const char *file_name = name_factor(region, stem, letter);
    if (!name || !file_name) {
        nnt_graph_fail_memory(at->graph);
        return NULL;
    }
    for (char *colon = name; (colon = strchr(colon, ':'));)
        *colon = '_';
    nnt_variable factor = {
        .name = name,
        .type = {shape, NNT_FLOAT32, weight->type.layout},
        .initializer = letter == 'A' ? NNT_INIT_LECUN_UNIFORM : NNT_INIT_ZEROS,
        .adapter = true,
        .file_name = weight->file_name ? file_name : NULL,
    };
    size_t index = at->model->variables.count;
    nnt_lower_variable(at, &factor);
    if (at->model->variables.count == index) {
        nnt_graph_fail(at->graph, "cannot add the adapter \"%.300s\": its name is taken", name);
        return NULL;
    }
    /* Whatever the layer's keys say of its own weights. */
    nnt_variable *declared = at->survey->variables.items[index];
    declared->trained = true;
    declared->half = false;
    return declared;
}

/* Such as a table that is tied to the output: merging would change its other use too. A
 * transpose does not count, since a product reads behind it. */
static bool has_other_use(const nnt_graph *graph, const nnt_tensor *weight, const nnt_tensor *y)
{
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const nnt_node *node = graph->nodes.items[n];
        if ((y && node == y->producer) || node->op == &nnt_op_permute)
            continue;
        for (size_t i = 0; i < node->n_inputs; i++) {
            if (node->inputs[i] == weight)
                return true;
        }
    }
    return false;
}

/* `row` is the shape of what one output takes from the inputs. With four axes, A's initializer
 * finds the number of inputs for a matrix as it does for a filter. */
static void declare(nnt_lowering *at, const nnt_variable *weight, nnt_weight_order order,
                    nnt_shape row)
{
    const nnt_tuning *tuning = &at->model->training.tuning;
    size_t rank = tuning->lora_rank;
    size_t outputs = nnt_shape_count(&weight->type.shape) / nnt_shape_count(&row);
    bool is_filter = weight->type.shape.rank > 2;
    nnt_adapter adapter = {
        .weight = weight,
        .order = order,
        .scale = tuning->lora_alpha > 0 ? (float)(tuning->lora_alpha / (double)rank) : 1,
    };
    adapter.a = declare_factor(at, weight, 'A', nnt_shape_of_batch(&row, rank));
    adapter.b = declare_factor(
        at, weight, 'B', is_filter ? NNT_SHAPE(outputs, rank, 1, 1) : NNT_SHAPE(outputs, rank));
    nnt_lower_list_adapter(at, &adapter);
}

/* The adapter to lower, which the survey declares first, or NULL. */
static const nnt_adapter *find(nnt_lowering *at, const nnt_tensor *y, const nnt_tensor *weight,
                               nnt_weight_order order, nnt_shape row)
{
    const nnt_variable *variable = weight->variable;
    if (!variable || at->graph->failure.code)
        return NULL;
    if (at->survey && variable->role == NNT_WEIGHT && !nnt_adapter_of(at->model, variable) &&
        nnt_patterns_match(&at->model->training.tuning.lora, variable) &&
        !has_other_use(at->graph, weight, y))
        declare(at, variable, order, row);
    const nnt_adapter *adapter = nnt_adapter_of(at->model, variable);
    if (adapter && adapter->order != order)
        nnt_graph_fail(at->graph, "%s is used both ways round, so it cannot have an adapter",
                       variable->name);
    return adapter && !adapter->merged ? adapter : NULL;
}

static nnt_tensor *scaled(nnt_graph *graph, const nnt_adapter *adapter, nnt_tensor *narrow)
{
    return adapter->scale == 1 ? narrow : nnt_emit_affine(graph, narrow, adapter->scale, 0);
}

nnt_tensor *nnt_adapt_product(nnt_lowering *at, nnt_tensor *y, nnt_tensor *x,
                              const nnt_tensor *weight, nnt_weight_order order)
{
    if (weight->type.shape.rank != 2)
        return y;
    nnt_shape row = NNT_SHAPE(1, 1, nnt_shape_last(&x->type.shape));
    const nnt_adapter *adapter = find(at, y, weight, order, row);
    if (!adapter)
        return y;
    nnt_graph *graph = at->graph;
    nnt_tensor *a = nnt_graph_variable(graph, adapter->a);
    nnt_tensor *b = nnt_graph_variable(graph, adapter->b);
    nnt_tensor *narrow = scaled(graph, adapter, nnt_emit_matmul_transposed(graph, x, a, NULL));
    return NNT_EMIT(graph, &nnt_op_add, NULL, y,
                    nnt_emit_matmul_transposed(graph, narrow, b, NULL));
}

nnt_tensor *nnt_adapt_convolution(nnt_lowering *at, nnt_tensor *y, nnt_tensor *x,
                                  const nnt_tensor *filter, nnt_window window)
{
    nnt_shape row = nnt_shape_of_sample(&filter->type.shape);
    const nnt_adapter *adapter = find(at, y, filter, NNT_OUTPUTS_FIRST, row);
    if (!adapter)
        return y;
    nnt_graph *graph = at->graph;
    nnt_tensor *a = nnt_graph_variable(graph, adapter->a);
    nnt_tensor *b = nnt_graph_variable(graph, adapter->b);
    size_t outputs = window.out_c;
    window.out_c = adapter->a->type.shape.dims[0];
    nnt_tensor *narrow = NNT_EMIT(graph, &nnt_op_conv, &window, x, a, NULL);
    nnt_window_spec point = {.kernel = {1, 1}, .stride = {1, 1}, .dilation = {1, 1}};
    window = nnt_window_over(graph, narrow, &point, outputs);
    nnt_tensor *wide =
        NNT_EMIT(graph, &nnt_op_conv, &window, scaled(graph, adapter, narrow), b, NULL);
    return NNT_EMIT(graph, &nnt_op_add, NULL, y, wide);
}

static nnt_tensor *factor_as_matrix(nnt_graph *graph, const nnt_variable *factor)
{
    size_t rows = factor->type.shape.dims[0];
    nnt_shape shape = NNT_SHAPE(rows, nnt_shape_count(&factor->type.shape) / rows);
    return nnt_emit_reshape(graph, nnt_graph_variable(graph, factor), shape);
}

nnt_tensor *nnt_adapt_sequence_weight(nnt_lowering *at, nnt_tensor *weight, size_t output_axes)
{
    const nnt_shape *shape = &weight->type.shape;
    if (!at->model->training.tuning.lora_sequences || shape->rank != 3)
        return weight;
    nnt_shape row = NNT_SHAPE(output_axes == 1 ? shape->dims[1] : 1, 1, shape->dims[2]);
    const nnt_adapter *adapter = find(at, NULL, weight, NNT_OUTPUTS_FIRST, row);
    if (!adapter)
        return weight;
    nnt_graph *graph = at->graph;
    nnt_tensor *a = scaled(graph, adapter, factor_as_matrix(graph, adapter->a));
    nnt_tensor *change = nnt_emit_matmul(graph, factor_as_matrix(graph, adapter->b), a, NULL);
    return NNT_EMIT(graph, &nnt_op_add, NULL, weight, nnt_emit_reshape(graph, change, *shape));
}

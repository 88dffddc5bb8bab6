/* Exports attention, and recurrences with their steps written out. */
#include "engine/formats/onnx/rules.h"

#include <float.h>
#include <math.h>

#include "base/checked.h"
#include "engine/formats/export_steps.h"
#include "engine/ops/attention_block.h"

/* Minus infinity for the keys after each query. */
static nnt_draft_value *hide_future(nnt_draft *draft, nnt_draft_value *scores, size_t queries,
                                    size_t keys)
{
    float *places = nnt_draft_alloc(draft, nnt_max(queries, keys), sizeof *places);
    for (size_t i = 0; places && i < nnt_max(queries, keys); i++)
        places[i] = (float)i;
    nnt_draft_value *key = nnt_draft_floats(draft, NNT_SHAPE(keys), places);
    nnt_draft_value *query = nnt_draft_floats(draft, NNT_SHAPE(queries, 1), places);
    nnt_draft_value *later = NNT_NODE(draft, "Greater", key, query);
    return NNT_NODE(draft, "Where", later, nnt_draft_scalar(draft, -INFINITY), scores);
}

/* A plain softmax would give NaN where all keys are masked, and we give zeros. */
static nnt_draft_value *masked_softmax(nnt_draft *draft, nnt_draft_value *scores)
{
    nnt_draft_value *highest = NNT_NODE(draft, "ReduceMax", scores);
    nnt_draft_ints(draft, highest, "axes", NNT_SHAPE(3));
    nnt_draft_value *sees = NNT_NODE(draft, "Greater", highest, nnt_draft_scalar(draft, -INFINITY));
    scores = NNT_NODE(draft, "Max", scores, nnt_draft_scalar(draft, -FLT_MAX));
    nnt_draft_value *weights = NNT_NODE(draft, "Softmax", scores);
    return NNT_NODE(draft, "Mul", weights, nnt_draft_cast(draft, sees, NNT_ONNX_FLOAT));
}

static nnt_draft_value *export_attention(const nnt_onnx_step *at)
{
    nnt_draft *draft = at->draft;
    const nnt_attention_attrs *attrs = at->attrs;
    nnt_attention_sizes n = nnt_attention_sizes_of(at->node);
    nnt_shape heads_first = NNT_SHAPE(0, 2, 1, 3);
    nnt_draft_value *query = nnt_onnx_input_as(
        at, NNT_ATTENTION_QUERY, NNT_SHAPE(n.samples, n.queries, n.heads, n.key_width));
    nnt_draft_value *key = nnt_onnx_input_as(at, NNT_ATTENTION_KEY,
                                             NNT_SHAPE(n.samples, n.keys, n.heads, n.key_width));
    nnt_draft_value *value = nnt_onnx_input_as(
        at, NNT_ATTENTION_VALUE, NNT_SHAPE(n.samples, n.keys, n.heads, n.value_width));
    nnt_draft_value *mask = nnt_onnx_input(at, NNT_ATTENTION_MASK);
    query = nnt_draft_transpose(draft, query, heads_first);
    key = nnt_draft_transpose(draft, key, NNT_SHAPE(0, 2, 3, 1));
    value = nnt_draft_transpose(draft, value, heads_first);

    nnt_draft_value *scores = NNT_NODE(draft, "MatMul", query, key);
    scores = nnt_draft_affine(draft, scores, attrs->scale, 0);
    if (attrs->causal)
        scores = hide_future(draft, scores, n.queries, n.keys);
    nnt_draft_value *weights = mask ? masked_softmax(draft, NNT_NODE(draft, "Add", scores, mask))
                                    : NNT_NODE(draft, "Softmax", scores);
    nnt_onnx_set(at, 1, weights);
    nnt_draft_value *y = NNT_NODE(draft, "MatMul", weights, value);
    y = nnt_draft_transpose(draft, y, heads_first);
    return nnt_onnx_result(at, y, NNT_SHAPE(n.samples, n.queries, n.heads, n.value_width));
}

static void *slice(void *draft, void *x, size_t axis, size_t start, size_t length)
{
    return nnt_draft_slice(draft, x, axis, start, length);
}

static void *activate(void *draft, nnt_cell_activation activation, void *x)
{
    return nnt_onnx_activate(draft, activation, x);
}

static void *combine(void *draft, nnt_step_arithmetic arithmetic, void *a, void *b)
{
    static const char *const op_types[] = {
        [NNT_STEP_ADD] = "Add",
        [NNT_STEP_SUBTRACT] = "Sub",
        [NNT_STEP_MULTIPLY] = "Mul",
    };
    return NNT_NODE(draft, op_types[arithmetic], a, b);
}

static void *weigh(void *draft, void *x, void *weight, void *bias)
{
    nnt_draft_value *y = NNT_NODE(draft, "MatMul", x, weight);
    return bias ? NNT_NODE(draft, "Add", y, bias) : y;
}

static const nnt_step_builder step_builder = {slice, activate, combine, weigh};

static nnt_draft_value *first_state(const nnt_onnx_step *at, size_t input, size_t samples,
                                    size_t units)
{
    if (at->node->inputs[input])
        return nnt_onnx_input_as(at, input, NNT_SHAPE(samples, 1, units));
    nnt_draft_value *zero = nnt_draft_scalar(at->draft, 0);
    return NNT_NODE(at->draft, "Expand", zero, nnt_draft_list(at->draft, NNT_SHAPE(1, 1, units)));
}

static void set_state(const nnt_onnx_step *at, size_t output, nnt_draft_value *state)
{
    const nnt_tensor *tensor = output < at->node->n_outputs ? at->node->outputs[output] : NULL;
    if (tensor)
        nnt_onnx_set(at, output, nnt_draft_reshape(at->draft, state, tensor->type.shape));
}

static nnt_draft_value *export_recurrence(const nnt_onnx_step *at)
{
    nnt_draft *draft = at->draft;
    nnt_steps steps = nnt_steps_of(at->node, &step_builder, draft);
    steps.weight =
        nnt_onnx_input_as(at, NNT_RECURRENCE_WEIGHT, NNT_SHAPE(steps.units, steps.width));
    steps.bias = nnt_onnx_input_as(at, NNT_RECURRENCE_BIAS, NNT_SHAPE(steps.width));
    steps.hidden = first_state(at, NNT_RECURRENCE_FIRST_HIDDEN, steps.samples, steps.units);
    steps.cell = first_state(at, NNT_RECURRENCE_FIRST_CELL, steps.samples, steps.units);
    steps.projected = nnt_onnx_input_as(at, NNT_RECURRENCE_PROJECTED,
                                        NNT_SHAPE(steps.samples, steps.count, steps.width));
    nnt_draft_value **sequence = nnt_draft_alloc(draft, steps.count, sizeof *sequence);
    if (!sequence)
        return NULL;
    for (size_t i = 0; i < steps.count; i++) {
        size_t time = nnt_steps_take(&steps, i);
        sequence[time] = steps.hidden;
    }
    set_state(at, NNT_RECURRENCE_LAST_HIDDEN, steps.hidden);
    if (steps.attrs->cell == NNT_CELL_LSTM)
        set_state(at, NNT_RECURRENCE_LAST_CELL, steps.cell);
    nnt_draft_value *y = nnt_draft_node(draft, "Concat", sequence, steps.count);
    return nnt_onnx_result(at, nnt_draft_int(draft, y, "axis", 1),
                           NNT_SHAPE(steps.samples, steps.count, steps.units));
}

const nnt_onnx_rule nnt_onnx_sequence_rules[] = {
    {&nnt_op_attention, export_attention, NULL},
    {&nnt_op_recurrence, export_recurrence, NULL},
    {0},
};

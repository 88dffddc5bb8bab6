/* Gradient cases for the attention ops. */
#include "tests/engine/op_cases/cases.h"

#include "engine/ops/arithmetic.h"
#include "engine/ops/attention.h"
#include "engine/ops/mol_attention.h"

typedef enum {
    FIRST_OUTPUT,
    SECOND_OUTPUT,
    BOTH_OUTPUTS, /* They must have one shape. */
} reading;

static nnt_tensor *read_outputs(case_builder *b, nnt_tensor *first, reading which)
{
    if (which == FIRST_OUTPUT)
        return first;
    nnt_tensor *second = nnt_tensor_sibling(first, 1);
    return which == SECOND_OUTPUT ? second : NNT_EMIT(b->graph, &nnt_op_add, NULL, first, second);
}

static const struct {
    nnt_attention_attrs attrs;
    bool masked;
    reading reads;
} attentions[] = {
    {{1, 1, false, {0, 0}, NNT_ATTENTION_WEIGHTS_NONE}, false, FIRST_OUTPUT},
    {{2, 1.5F, true, {0, 0}, NNT_ATTENTION_WEIGHTS_NONE}, true, FIRST_OUTPUT},
    {{2, 1.5F, false, {0.3F, 7}, NNT_ATTENTION_WEIGHTS_AFTER_DROPOUT}, true, FIRST_OUTPUT},
    {{2, 2, true, {0.3F, 7}, NNT_ATTENTION_WEIGHTS_AFTER_DROPOUT}, true, SECOND_OUTPUT},
    {{1, 2, false, {0.3F, 7}, NNT_ATTENTION_WEIGHTS_BEFORE_DROPOUT}, true, BOTH_OUTPUTS},
    {{1, 2, false, {0.3F, 7}, NNT_ATTENTION_WEIGHTS_AFTER_DROPOUT}, false, BOTH_OUTPUTS},
};

static nnt_tensor *attention(case_builder *b, const nnt_op_def *op)
{
    const nnt_attention_attrs *attrs = &attentions[b->variant].attrs;
    nnt_tensor *query = case_variable(b, NNT_SHAPE(2, 1, 3, 6));
    nnt_tensor *key = case_variable(b, NNT_SHAPE(2, 1, 4, 6));
    nnt_tensor *value = case_variable(b, NNT_SHAPE(2, 1, 4, 4));
    nnt_tensor *mask =
        attentions[b->variant].masked ? case_variable(b, NNT_SHAPE(2, attrs->heads, 3, 4)) : NULL;
    nnt_tensor *y = NNT_EMIT(b->graph, op, attrs, query, key, value, mask);
    return read_outputs(b, y, attentions[b->variant].reads);
}

/* A mask repeated along each set of axes. The last variant has two blocks of queries. */
static nnt_tensor *attention_with_small_mask(case_builder *b, const nnt_op_def *op)
{
    bool tall = b->variant == 7;
    size_t samples = tall ? 1 : 2;
    size_t queries = tall ? NNT_ATTENTION_MAX_ROWS + 2 : 3;
    size_t keys = tall ? NNT_ATTENTION_MAX_ROWS + 3 : 4;
    nnt_attention_attrs attrs = {.heads = tall ? 1 : 2, .scale = 1.5F, .causal = tall};
    nnt_tensor *query = case_variable(b, NNT_SHAPE(samples, queries, 2));
    nnt_tensor *key = case_variable(b, NNT_SHAPE(samples, keys, 2));
    nnt_tensor *value = case_variable(b, NNT_SHAPE(samples, keys, 2));
    nnt_shape mask = NNT_SHAPE(samples, attrs.heads, queries, keys);
    for (size_t axis = 0; axis < 3; axis++) {
        if (b->variant >> axis & 1)
            mask.dims[axis] = 1;
    }
    return NNT_EMIT(b->graph, op, &attrs, query, key, value, case_variable(b, mask));
}

/* Each reading, first without lengths and then with. */
static nnt_tensor *mol_attention(case_builder *b, const nnt_op_def *op)
{
    nnt_tensor *mixture = case_variable(b, NNT_SHAPE(2, 1, 1, 9));
    nnt_tensor *value = case_variable(b, NNT_SHAPE(2, 1, 5, 3));
    nnt_tensor *state = case_variable(b, NNT_SHAPE(2, 1, 1, 3));
    nnt_type per_sample = nnt_type_of_floats(NNT_SHAPE(2));
    nnt_tensor *lengths = b->variant >= 3 ? nnt_emit_fill(b->graph, &per_sample, 2) : NULL;
    nnt_tensor *y = NNT_EMIT(b->graph, op, NULL, mixture, value, state, lengths);
    return read_outputs(b, y, (reading)(b->variant % 3));
}

const op_case attention_cases[] = {
    {&nnt_op_attention, attention, NNT_COUNT(attentions)},
    {&nnt_op_attention, attention_with_small_mask, 8},
    {&nnt_op_mol_attention, mol_attention, 6},
    {0},
};

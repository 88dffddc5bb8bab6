/* Gradient cases for the tensor ops. */
#include "tests/engine/op_cases/cases.h"

#include "engine/ops/activation.h"
#include "engine/ops/batch_matmul.h"
#include "engine/ops/binary.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/lookup.h"
#include "engine/ops/movement.h"
#include "engine/ops/parts.h"
#include "engine/ops/unary.h"

/* Odd variants are channels last. */
static nnt_tensor *in_layout(case_builder *b, nnt_tensor *x)
{
    return nnt_emit_layout(b->graph, x, b->variant & 1 ? NNT_CHANNELS_LAST : NNT_ROW_MAJOR);
}

static nnt_tensor *operand(case_builder *b, nnt_shape shape)
{
    return in_layout(b, case_variable(b, shape));
}

static nnt_shape large(void)
{
    return NNT_SHAPE(2, 3, 2, 4);
}

/* That shape with length 1 along the axes whose bits are set in the variant's upper part. */
static nnt_shape small(const case_builder *b)
{
    nnt_shape shape = large();
    for (size_t axis = 0; axis < shape.rank; axis++) {
        if (b->variant >> (axis + 1) & 1)
            shape.dims[axis] = 1;
    }
    return shape;
}

static nnt_tensor *concat(case_builder *b, const nnt_op_def *op)
{
    size_t axis = b->variant / 2;
    nnt_shape thin = large();
    thin.dims[axis] = 1;
    nnt_tensor *x = operand(b, large());
    return NNT_EMIT(b->graph, op, &axis, x, case_variable(b, thin), x);
}

/* With gaps, and with a part that is not used. */
static nnt_tensor *slice(case_builder *b, const nnt_op_def *op)
{
    nnt_slice_attrs attrs = {b->variant / 2, 3, {1, 2, 4}, {1, 1, 2}};
    nnt_shape shape = large();
    shape.dims[attrs.axis] = 7;
    nnt_tensor *first = NNT_EMIT(b->graph, op, &attrs, operand(b, shape));
    return nnt_emit_multiply(b->graph, first, nnt_tensor_sibling(first, 2));
}

static nnt_tensor *expand(case_builder *b, const nnt_op_def *op)
{
    nnt_broadcast_attrs attrs = {large(), 1.5F};
    return NNT_EMIT(b->graph, op, &attrs, operand(b, small(b)));
}

static nnt_tensor *reduce(case_builder *b, const nnt_op_def *op)
{
    nnt_broadcast_attrs attrs = {small(b), 0.5F};
    return NNT_EMIT(b->graph, op, &attrs, operand(b, large()));
}

/* From variant 8 on, both operands broadcast. */
static nnt_tensor *binary(case_builder *b, const nnt_op_def *op)
{
    nnt_tensor *left = operand(b, b->variant < 8 ? large() : NNT_SHAPE(2, 3, 2, 1));
    return NNT_EMIT(b->graph, op, NULL, left, case_positive(b, small(b), true));
}

static nnt_tensor *affine(case_builder *b, const nnt_op_def *op)
{
    (void)op;
    return nnt_emit_affine(b->graph, operand(b, large()), -1.5F, 0.25F);
}

static nnt_tensor *of_positive(case_builder *b, const nnt_op_def *op)
{
    return NNT_EMIT(b->graph, op, NULL, in_layout(b, case_positive(b, large(), true)));
}

static nnt_tensor *power(case_builder *b, const nnt_op_def *op)
{
    static const float exponents[] = {3, -1, 1.5F, 2, 1, 0};
    nnt_tensor *x = in_layout(b, case_positive(b, large(), true));
    return nnt_emit_add(b->graph, x, NNT_EMIT(b->graph, op, &exponents[b->variant], x));
}

static nnt_tensor *channel_shuffle(case_builder *b, const nnt_op_def *op)
{
    size_t groups = 2;
    return NNT_EMIT(b->graph, op, &groups, operand(b, NNT_SHAPE(2, 6, 2, 2)));
}

static nnt_tensor *batch_matmul(case_builder *b, const nnt_op_def *op)
{
    nnt_matmul_attrs attrs = {b->variant & 1, b->variant & 2};
    nnt_shape left = attrs.transpose_a ? NNT_SHAPE(3, 4, 2) : NNT_SHAPE(3, 2, 4);
    nnt_shape right = attrs.transpose_b ? NNT_SHAPE(3, 5, 4) : NNT_SHAPE(3, 4, 5);
    return NNT_EMIT(b->graph, op, &attrs, case_variable(b, left), case_variable(b, right));
}

/* Positive values lie from 0.5 to 1.9, so these truncate to 0, 1 and 2. */
static nnt_tensor *indices(case_builder *b, nnt_shape shape)
{
    return nnt_emit_affine(b->graph, case_positive(b, shape, false), 2, -1);
}

static nnt_tensor *embedding(case_builder *b, const nnt_op_def *op)
{
    nnt_tensor *rows = indices(b, NNT_SHAPE(2, 4));
    nnt_embedding_attrs tiles[] = {{0, 4}, {1, 4}};
    nnt_tensor *found =
        NNT_EMIT(b->graph, op, &tiles[0], NULL, rows, case_variable(b, NNT_SHAPE(1, 5)));
    return NNT_EMIT(b->graph, op, &tiles[1], found, rows, case_variable(b, NNT_SHAPE(3, 5)));
}

static nnt_tensor *gather(case_builder *b, const nnt_op_def *op)
{
    nnt_shape shape = NNT_SHAPE(2, 3, 2);
    shape.dims[b->variant] = 5;
    nnt_tensor *data = case_variable(b, NNT_SHAPE(3, 3, 4));
    return NNT_EMIT(b->graph, op, &b->variant, data, indices(b, shape));
}

const op_case tensor_cases[] = {
    {&nnt_op_concat, concat, 8},
    {&nnt_op_slice, slice, 8},
    {&nnt_op_channel_shuffle, channel_shuffle, 2},
    {&nnt_op_batch_matmul, batch_matmul, 4},
    {&nnt_op_embedding, embedding, 1},
    {&nnt_op_gather, gather, 3},
    {&nnt_op_expand, expand, 32},
    {&nnt_op_reduce, reduce, 32},
    {&nnt_op_broadcast_add, binary, 12},
    {&nnt_op_subtract, binary, 12},
    {&nnt_op_multiply, binary, 12},
    {&nnt_op_divide, binary, 12},
    {&nnt_op_affine, affine, 2},
    {&nnt_op_sqrt, of_positive, 2},
    {&nnt_op_pow, power, 6},
    {&nnt_op_sin, case_unary, 1},
    {&nnt_op_cos, case_unary, 1},
    {&nnt_op_tan, case_unary, 1},
    {&nnt_op_leaky_relu, case_unary, 1},
    {&nnt_op_elu, case_unary, 1},
    {&nnt_op_selu, case_unary, 1},
    {&nnt_op_softplus, case_unary, 1},
    {&nnt_op_swish, case_unary, 1},
    {&nnt_op_gelu, case_unary, 1},
    {&nnt_op_tanh_gelu, case_unary, 1},
    {&nnt_op_sigmoid_gelu, case_unary, 1},
    {&nnt_op_mish, case_unary, 1},
    {0},
};

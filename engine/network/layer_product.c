/* Matrix products. One with a matrix on the right goes through tiles.h, which may cut or adapt it.
 */
#include "engine/network/layer_operators.h"

#include "engine/layers/tiles.h"
#include "engine/ops/batch_matmul.h"
#include "engine/ops/binary.h"
#include "engine/ops/movement.h"
#include "engine/ops/unary.h"

/* Input 1, which has two axes, as it is stored. */
typedef struct {
    nnt_tensor *tensor;
    bool transposed;
} right_matrix;

/* Checks it against the left operand, since tiles do not. */
static right_matrix read_right(nnt_import *im, const nnt_tensor *left, bool transposed)
{
    const nnt_shape *shape = &nnt_import_input(im, 1)->shape;
    if (nnt_shape_last(&left->type.shape) != shape->dims[transposed])
        nnt_import_fail(im, "cannot multiply %s by %s%s", NNT_SHAPE_TEXT(left->type.shape),
                        transposed ? "the transpose of " : "", NNT_SHAPE_TEXT(*shape));
    nnt_tensor *behind = nnt_import_untransposed(im, 1);
    if (behind)
        return (right_matrix){behind, !transposed};
    return (right_matrix){nnt_import_tensor(im, 1), transposed};
}

static nnt_tensor *multiply(nnt_import *im, nnt_tensor *left, right_matrix right, nnt_tensor *bias)
{
    if (nnt_import_failed(im))
        return left;
    if (right.transposed)
        return nnt_lower_product_transposed(im->at, left, right.tensor, bias);
    return nnt_lower_product(im->at, left, right.tensor, bias);
}

/* A vector counts as a row on the left and a column on the right, and that axis then goes. */
static nnt_tensor *multiply_stacks(nnt_graph *graph, nnt_tensor *a, nnt_tensor *b)
{
    bool row = a->type.shape.rank == 1;
    bool column = b->type.shape.rank == 1;
    if (column)
        b = nnt_emit_reshape(graph, b, NNT_SHAPE(nnt_tensor_count(b), 1));
    nnt_tensor *y = nnt_emit_batch_matmul(graph, a, b);
    nnt_shape shape = y->type.shape;
    if (row) {
        shape.dims[shape.rank - 2] = shape.dims[shape.rank - 1];
        shape.rank--;
    }
    if (column)
        shape.rank--;
    return nnt_emit_reshape(graph, y, shape);
}

void nnt_import_mat_mul(nnt_import *im)
{
    nnt_tensor *a = nnt_import_tensor(im, 0);
    size_t right_rank = nnt_import_input(im, 1)->shape.rank;
    if (!a->type.shape.rank || !right_rank) {
        nnt_import_fail(im, "it cannot multiply a scalar");
        return;
    }
    nnt_tensor *y = right_rank == 2 ? multiply(im, a, read_right(im, a, false), NULL)
                                    : multiply_stacks(im->graph, a, nnt_import_tensor(im, 1));
    nnt_import_set(im, 0, nnt_import_input(im, 0)->element, y);
}

void nnt_import_gemm(nnt_import *im)
{
    nnt_graph *graph = im->graph;
    nnt_tensor *a = nnt_import_tensor(im, 0);
    const nnt_shape *b = &nnt_import_input(im, 1)->shape;
    if (a->type.shape.rank != 2 || b->rank != 2) {
        nnt_import_fail(im, "it needs two matrices, but is given %s and %s",
                        NNT_SHAPE_TEXT(a->type.shape), NNT_SHAPE_TEXT(*b));
        return;
    }
    if (nnt_import_integer(im, "transA", 0))
        a = NNT_EMIT(graph, &nnt_op_permute, &((nnt_permute_attrs){{1, 0}}), a);
    bool transposed = nnt_import_integer(im, "transB", 0) != 0;
    right_matrix right = read_right(im, a, transposed);
    float alpha = (float)nnt_import_real(im, "alpha", 1);
    float beta = (float)nnt_import_real(im, "beta", 1);
    nnt_tensor *c = nnt_import_tensor(im, 2);
    if (c)
        c = nnt_emit_affine(graph, c, beta, 0);

    nnt_shape columns = NNT_SHAPE(b->dims[!transposed]);
    bool is_bias = c && alpha == 1 && nnt_shape_equal(&c->type.shape, &columns);
    nnt_tensor *y = nnt_emit_affine(graph, multiply(im, a, right, is_bias ? c : NULL), alpha, 0);
    nnt_shape shape = y->type.shape;
    if (c && !is_bias)
        y = nnt_emit_add(graph, y, c);
    if (!nnt_shape_equal(&y->type.shape, &shape))
        nnt_import_fail(im, "its third input does not broadcast to %s", NNT_SHAPE_TEXT(shape));
    nnt_import_set(im, 0, nnt_import_input(im, 0)->element, y);
}

/* Exports matrix products. A weight that is cut into tiles becomes whole again. */
#include "engine/formats/tflite/export.h"

#include "engine/formats/export_nodes.h"
#include "engine/ops/batch_matmul.h"
#include "engine/ops/matmul_tile.h"

/* Its axes before the last count as one. */
static nnt_tfl_tensor *as_matrix(nnt_tfl_graph *graph, nnt_tfl_tensor *x, bool transposed)
{
    size_t columns = nnt_shape_last(&x->shape);
    x = nnt_tfl_reshape(graph, x, NNT_SHAPE(nnt_shape_count(&x->shape) / columns, columns));
    return transposed ? nnt_tfl_transpose(graph, x, (size_t[]){1, 0}) : x;
}

static void export_matmul(nnt_tfl_export *ex)
{
    const nnt_matmul_attrs *attrs = ex->attrs;
    nnt_tfl_tensor *a = nnt_tfl_plain(ex, 0);
    if (attrs->transpose_a || a->shape.rank < 2)
        a = as_matrix(ex->graph, a, attrs->transpose_a);
    nnt_tfl_tensor *b = as_matrix(ex->graph, nnt_tfl_plain(ex, 1), !attrs->transpose_b);
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR, nnt_tfl_dense(ex->graph, a, b, nnt_tfl_plain(ex, 2)));
}

/* Each tile's node takes the whole product, and only the last, which has the bias, is read. */
static void export_matmul_tile(nnt_tfl_export *ex)
{
    nnt_tfl_graph *graph = ex->graph;
    nnt_tfl_tensor *whole = nnt_tfl_variable(graph, ex->node->inputs[2]->variable->whole);
    nnt_tfl_tensor *x = nnt_tfl_plain(ex, 1);
    nnt_tfl_tensor *y =
        nnt_tfl_dense(graph, x, as_matrix(graph, whole, true), nnt_tfl_plain(ex, 3));
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR, y);
}

bool nnt_tfl_join_tiles(nnt_tfl_export *ex)
{
    nnt_tiled_product found;
    if (!nnt_find_tiled_product(ex->node, &found))
        return false;
    nnt_tfl_tensor *x = nnt_tfl_held(ex, found.x, NNT_ROW_MAJOR);
    nnt_tfl_tensor *weight = nnt_tfl_variable(ex->graph, found.weight);
    nnt_tfl_tensor *bias = nnt_tfl_held(ex, found.bias, NNT_ROW_MAJOR);
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR, nnt_tfl_dense(ex->graph, x, weight, bias));
    return true;
}

static void export_batch_matmul(nnt_tfl_export *ex)
{
    const nnt_matmul_attrs *attrs = ex->attrs;
    nnt_tfl_tensor *a = nnt_tfl_plain(ex, 0);
    nnt_tfl_tensor *b = nnt_tfl_plain(ex, 1);
    nnt_tfl_set(ex, 0, NNT_ROW_MAJOR,
                nnt_tfl_batch_matmul(ex->graph, a, b, attrs->transpose_a, attrs->transpose_b));
}

const nnt_tfl_rule nnt_tfl_product_rules[] = {
    {&nnt_op_matmul, export_matmul, 0},
    {&nnt_op_matmul_tile, export_matmul_tile, 0},
    {&nnt_op_batch_matmul, export_batch_matmul, 0},
    {0},
};

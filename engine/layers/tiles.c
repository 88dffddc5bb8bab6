/* Lowers the ops that take a large weight a tile at a time. Tiles are cut once the survey has found
 * the weight, so the survey itself sees it whole. */
#include "engine/layers/tiles.h"

#include "engine/layers/adapter.h"
#include "engine/model/model.h"
#include "engine/ops/conv.h"
#include "engine/ops/lookup.h"
#include "engine/ops/matmul.h"
#include "engine/ops/matmul_tile.h"
#include "engine/ops/parts.h"

enum {
    LARGE_MATRIX_BYTES = 8 << 20,
    /* Higher, since each tile of a filter goes over the whole input again. */
    LARGE_FILTER_BYTES = 16 << 20,
};

/* The weight's variable if it is in tiles, and otherwise NULL. */
static const nnt_variable *tiled(nnt_lowering *at, const nnt_tensor *weight, size_t from_bytes)
{
    const nnt_variable *whole = weight->variable;
    if (whole && at->survey && nnt_type_bytes(&whole->type) >= from_bytes)
        at->survey->variables.items[whole->index]->wants_tiles = true;
    return whole && whole->n_tiles ? whole : NULL;
}

/* The weight's variable if that is in tiles, or else NULL. */
static const nnt_variable *tiled_matrix(nnt_lowering *at, const nnt_tensor *weight)
{
    return weight->type.shape.rank == 2 ? tiled(at, weight, LARGE_MATRIX_BYTES) : NULL;
}

static nnt_tensor *product(nnt_lowering *at, nnt_tensor *x, nnt_tensor *weight, nnt_tensor *bias)
{
    const nnt_variable *whole = tiled_matrix(at, weight);
    if (!whole)
        return nnt_emit_matmul(at->graph, x, weight, bias);

    nnt_tensor *sum = NULL;
    nnt_matmul_tile_attrs attrs = {.width = nnt_shape_last(&x->type.shape)};
    for (size_t i = 0; i < whole->n_tiles; i++) {
        nnt_tensor *tile = nnt_graph_variable(at->graph, whole->tiles[i]);
        bool last = i + 1 == whole->n_tiles;
        attrs.rows = whole->tiles[i]->type.shape.dims[0];
        sum = NNT_EMIT(at->graph, &nnt_op_matmul_tile, &attrs, sum, x, tile, last ? bias : NULL);
        attrs.first += attrs.rows;
    }
    return sum;
}

nnt_tensor *nnt_lower_product(nnt_lowering *at, nnt_tensor *x, nnt_tensor *weight, nnt_tensor *bias)
{
    return nnt_adapt_product(at, product(at, x, weight, bias), x, weight, NNT_INPUTS_FIRST);
}

static nnt_tensor *transposed_product(nnt_lowering *at, nnt_tensor *x, nnt_tensor *weight,
                                      nnt_tensor *bias)
{
    const nnt_variable *whole = tiled_matrix(at, weight);
    if (!whole)
        return nnt_emit_matmul_transposed(at->graph, x, weight, bias);

    nnt_tensor **parts = nnt_graph_alloc(at->graph, whole->n_tiles, sizeof *parts);
    if (!parts)
        return &at->graph->placeholder;
    size_t first = 0;
    for (size_t i = 0; i < whole->n_tiles; i++) {
        size_t rows = whole->tiles[i]->type.shape.dims[0];
        nnt_tensor *tile = nnt_graph_variable(at->graph, whole->tiles[i]);
        nnt_tensor *part_bias = bias ? nnt_emit_slice(at->graph, bias, 0, first, rows) : NULL;
        parts[i] = nnt_emit_matmul_transposed(at->graph, x, tile, part_bias);
        first += rows;
    }
    return nnt_emit_concat(at->graph, parts, whole->n_tiles, x->type.shape.rank - 1);
}

nnt_tensor *nnt_lower_product_transposed(nnt_lowering *at, nnt_tensor *x, nnt_tensor *weight,
                                         nnt_tensor *bias)
{
    nnt_tensor *y = transposed_product(at, x, weight, bias);
    return nnt_adapt_product(at, y, x, weight, NNT_OUTPUTS_FIRST);
}

nnt_tensor *nnt_lower_lookup(nnt_lowering *at, nnt_tensor *table, nnt_tensor *indices)
{
    const nnt_variable *whole = tiled(at, table, LARGE_MATRIX_BYTES);
    nnt_embedding_attrs attrs = {.rows = table->type.shape.dims[0]};
    if (!whole)
        return NNT_EMIT(at->graph, &nnt_op_embedding, &attrs, NULL, indices, table);

    nnt_tensor *found = NULL;
    for (size_t i = 0; i < whole->n_tiles; i++) {
        nnt_tensor *tile = nnt_graph_variable(at->graph, whole->tiles[i]);
        found = NNT_EMIT(at->graph, &nnt_op_embedding, &attrs, found, indices, tile);
        attrs.first += whole->tiles[i]->type.shape.dims[0];
    }
    return found;
}

static nnt_tensor *convolution(nnt_lowering *at, nnt_window window, nnt_tensor *x,
                               nnt_tensor *filter, nnt_tensor *bias)
{
    const nnt_variable *whole = tiled(at, filter, LARGE_FILTER_BYTES);
    if (!whole)
        return NNT_EMIT(at->graph, &nnt_op_conv, &window, x, filter, bias);

    nnt_tensor **parts = nnt_graph_alloc(at->graph, whole->n_tiles, sizeof *parts);
    if (!parts)
        return &at->graph->placeholder;
    size_t first = 0;
    for (size_t i = 0; i < whole->n_tiles; i++) {
        window.out_c = whole->tiles[i]->type.shape.dims[0];
        nnt_tensor *tile = nnt_graph_variable(at->graph, whole->tiles[i]);
        nnt_tensor *part_bias =
            bias ? nnt_emit_slice(at->graph, bias, 0, first, window.out_c) : NULL;
        parts[i] = NNT_EMIT(at->graph, &nnt_op_conv, &window, x, tile, part_bias);
        first += window.out_c;
    }
    return nnt_emit_concat(at->graph, parts, whole->n_tiles, 1);
}

nnt_tensor *nnt_lower_convolution(nnt_lowering *at, nnt_window window, nnt_tensor *x,
                                  nnt_tensor *filter, nnt_tensor *bias)
{
    return nnt_adapt_convolution(at, convolution(at, window, x, filter, bias), x, filter, window);
}

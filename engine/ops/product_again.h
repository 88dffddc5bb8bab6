/* Computes a product with a weight once more: so that its result need not be kept, or only some of
 * its rows so that it need never be whole, or with a bias. */
#pragma once

#include "engine/graph/graph.h"

/* Whether `y` comes straight from a matrix product, whole or in tiles, or from a sum of such. */
bool nnt_is_product(const nnt_tensor *y);

/* If it is a product that joins tiles of its columns: the node whose inputs they are. Or NULL. */
const nnt_node *nnt_product_column_tiles(const nnt_tensor *y);

/* `count` of its rows, as a matrix. What is not a product is only cut. */
nnt_tensor *nnt_emit_product_again(nnt_graph *graph, nnt_tensor *y, size_t first, size_t count);

/* `count` rows of any tensor whose axes before the last count as one. */
nnt_tensor *nnt_emit_rows(nnt_graph *graph, nnt_tensor *x, size_t first, size_t count);

/* The elements of y + bias, with the bias inside the product. NULL if `y` is no product, or has a
 * bias already. */
nnt_tensor *nnt_emit_product_with_bias(nnt_graph *graph, const nnt_tensor *y, nnt_tensor *bias);

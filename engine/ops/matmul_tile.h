/* A product with a large weight, taken a tile of its rows at a time. Each tile is a variable of its
 * own, so neither the whole weight nor its whole gradient need ever be in memory. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    size_t first; /* The tile's first row, which is the first column of x that it meets. */
    size_t rows;
    size_t width; /* Of x. */
} nnt_matmul_tile_attrs;

/* (optional sum, x, tile, optional bias) -> sum + those columns of x times the tile + bias */
extern const nnt_op_def nnt_op_matmul_tile;

/* (x, dy) -> dtile */
extern const nnt_op_def nnt_op_matmul_tile_grad;

/* The product that such a node computes, from x's column `first` on. */
nnt_matmul nnt_matmul_tile_grad_product(const nnt_node *node);

/* (optional dx, dy, tile) -> dx with the tile's columns added to, or else with zeros elsewhere */
extern const nnt_op_def nnt_op_matmul_tile_grad_input;

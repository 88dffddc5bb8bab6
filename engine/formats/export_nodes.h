/* What every exporter needs to know about the nodes of an inference graph. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    const nnt_tensor *x;
    const nnt_variable *weight; /* Whole, and to be transposed. */
    const nnt_tensor *bias;     /* Optional. */
} nnt_tiled_product;

/* Whether a concat joins the products with each tile of a weight. Exported as one product, a table
 * that is also looked up is stored once. */
bool nnt_find_tiled_product(const nnt_node *concat, nnt_tiled_product *out);

/* The nodes that a format has nothing for, as text. Zero it to start. */
typedef struct {
    char text[sizeof((nnt_error){0}.message)];
} nnt_refused_nodes;

/* Names each op once for each layer. */
void nnt_refused_nodes_add(nnt_refused_nodes *list, const nnt_node *node);

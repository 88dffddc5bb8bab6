/* What every exporter needs to know about the nodes of an inference graph. */
#include "engine/formats/export_nodes.h"

#include <stdio.h>
#include <string.h>

#include "engine/ops/matmul.h"
#include "engine/ops/parts.h"

/* The tile that a node multiplies by the transpose of, or NULL. */
static const nnt_variable *transposed_tile(const nnt_node *node)
{
    if (!node || node->op != &nnt_op_matmul)
        return NULL;
    const nnt_variable *tile = node->inputs[1]->variable;
    bool transposed = ((const nnt_matmul_attrs *)node->attrs)->transpose_b;
    return transposed && tile && tile->whole ? tile : NULL;
}

bool nnt_find_tiled_product(const nnt_node *concat, nnt_tiled_product *out)
{
    const nnt_node *first = concat->inputs[0]->producer;
    const nnt_variable *tile = transposed_tile(first);
    if (!tile || tile->whole->n_tiles != concat->n_inputs)
        return false;
    const nnt_node *bias_slice = first->inputs[2] ? first->inputs[2]->producer : NULL;
    if (first->inputs[2] && (!bias_slice || bias_slice->op != &nnt_op_slice))
        return false;
    for (size_t i = 0; i < concat->n_inputs; i++) {
        if (transposed_tile(concat->inputs[i]->producer) != tile->whole->tiles[i])
            return false;
    }
    *out = (nnt_tiled_product){
        .x = first->inputs[0],
        .weight = tile->whole,
        .bias = bias_slice ? bias_slice->inputs[0] : NULL,
    };
    return true;
}

void nnt_refused_nodes_add(nnt_refused_nodes *list, const nnt_node *node)
{
    char entry[300];
    snprintf(entry, sizeof entry, "%s in layer \"%.200s\"", node->op->name, node->layer);
    size_t used = strlen(list->text);
    if (!strstr(list->text, entry))
        snprintf(list->text + used, sizeof list->text - used, "%s%s", used ? ", " : "", entry);
}

/* Walks back over the nodes that make up a product, and emits each again. */
#include "engine/ops/product_again.h"

#include "engine/ops/arithmetic.h"
#include "engine/ops/matmul.h"
#include "engine/ops/matmul_tile.h"
#include "engine/ops/movement.h"
#include "engine/ops/parts.h"

enum {
    /* An adapter's sum over a join of tiles. Anything deeper is more than one layer's work. */
    MOST_NESTED_SUMS = 2
};

typedef struct {
    nnt_graph *graph;
    size_t first, count;
    /* The tiles of a weight all read one operand, whose rows are cut once. */
    const nnt_tensor *operand;
    nnt_tensor *operand_rows;
} repetition;

/* Looks through reshapes that keep the rows. NULL for a variable. */
static const nnt_node *maker_of(const nnt_tensor *y)
{
    const nnt_node *node = y->producer;
    while (node && node->op == &nnt_op_reshape && y->type.layout == NNT_ROW_MAJOR &&
           node->inputs[0]->type.layout == NNT_ROW_MAJOR &&
           nnt_shape_last(nnt_input_shape(node, 0)) == nnt_shape_last(&y->type.shape))
        node = node->inputs[0]->producer;
    return node;
}

static bool joins_columns(const nnt_node *node)
{
    return node->op == &nnt_op_concat &&
           *(const size_t *)node->attrs + 1 == node->outputs[0]->type.shape.rank;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool is_product(const nnt_tensor *y, size_t sums_left)
{
    const nnt_node *node = maker_of(y);
    if (!node)
        return false;
    if (node->op == &nnt_op_matmul)
        return !((const nnt_matmul_attrs *)node->attrs)->transpose_a;
    if (node->op != &nnt_op_add && !joins_columns(node))
        return node->op == &nnt_op_matmul_tile;
    bool all = sums_left > 0;
    for (size_t i = 0; all && i < node->n_inputs; i++)
        all = is_product(node->inputs[i], sums_left - 1);
    return all;
}

bool nnt_is_product(const nnt_tensor *y)
{
    return is_product(y, MOST_NESTED_SUMS);
}

const nnt_node *nnt_product_column_tiles(const nnt_tensor *y)
{
    return nnt_is_product(y) && joins_columns(maker_of(y)) ? maker_of(y) : NULL;
}

nnt_tensor *nnt_emit_rows(nnt_graph *graph, nnt_tensor *x, size_t first, size_t count)
{
    size_t columns = nnt_shape_last(&x->type.shape);
    size_t rows = nnt_tensor_count(x) / columns;
    if (x->type.shape.rank != 2)
        x = nnt_emit_reshape(graph, x, NNT_SHAPE(rows, columns));
    return count == rows ? x : nnt_emit_slice(graph, x, 0, first, count);
}

static nnt_tensor *rows_of_operand(repetition *r, nnt_tensor *operand)
{
    if (r->operand != operand)
        r->operand_rows = nnt_emit_rows(r->graph, operand, r->first, r->count);
    r->operand = operand;
    return r->operand_rows;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static nnt_tensor *repeat(repetition *r, const nnt_tensor *y)
{
    const nnt_node *node = maker_of(y);
    nnt_tensor *const *in = node->inputs;
    if (node->op == &nnt_op_matmul)
        return NNT_EMIT(r->graph, node->op, node->attrs, rows_of_operand(r, in[0]), in[1], in[2]);
    if (node->op == &nnt_op_matmul_tile) {
        nnt_tensor *sum = in[0] ? repeat(r, in[0]) : NULL;
        return NNT_EMIT(r->graph, node->op, node->attrs, sum, rows_of_operand(r, in[1]), in[2],
                        in[3]);
    }
    nnt_tensor **parts = nnt_graph_alloc(r->graph, node->n_inputs, sizeof *parts);
    if (!parts)
        return &r->graph->placeholder;
    for (size_t i = 0; i < node->n_inputs; i++)
        parts[i] = repeat(r, in[i]);
    return node->op == &nnt_op_add ? NNT_EMIT(r->graph, node->op, NULL, parts[0], parts[1])
                                   : nnt_emit_concat(r->graph, parts, node->n_inputs, 1);
}

nnt_tensor *nnt_emit_product_again(nnt_graph *graph, nnt_tensor *y, size_t first, size_t count)
{
    if (!nnt_is_product(y))
        return nnt_emit_rows(graph, y, first, count);
    return repeat(&(repetition){graph, .first = first, .count = count}, y);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static nnt_tensor *columns_with_bias(nnt_graph *graph, const nnt_node *joined, nnt_tensor *bias)
{
    nnt_tensor **parts = nnt_graph_alloc(graph, joined->n_inputs, sizeof *parts);
    size_t first = 0;
    for (size_t i = 0; parts && i < joined->n_inputs; i++) {
        size_t columns = nnt_shape_last(nnt_input_shape(joined, i));
        nnt_tensor *part_bias = nnt_emit_slice(graph, bias, 0, first, columns);
        parts[i] = nnt_emit_product_with_bias(graph, joined->inputs[i], part_bias);
        if (!parts[i])
            return NULL;
        first += columns;
    }
    return parts ? nnt_graph_emit(graph, joined->op, joined->attrs, parts, joined->n_inputs) : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
nnt_tensor *nnt_emit_product_with_bias(nnt_graph *graph, const nnt_tensor *y, nnt_tensor *bias)
{
    if (!nnt_is_product(y))
        return NULL;
    const nnt_node *node = maker_of(y);
    nnt_tensor *const *in = node->inputs;
    nnt_tensor *biased = NULL;
    if (node->op == &nnt_op_concat) {
        biased = columns_with_bias(graph, node, bias);
    } else if (node->op == &nnt_op_add) {
        nnt_tensor *term = nnt_emit_product_with_bias(graph, in[0], bias);
        biased = term ? NNT_EMIT(graph, node->op, NULL, term, in[1]) : NULL;
    } else if (node->op == &nnt_op_matmul && !in[2]) {
        biased = NNT_EMIT(graph, node->op, node->attrs, in[0], in[1], bias);
    } else if (node->op == &nnt_op_matmul_tile && !in[3]) {
        biased = NNT_EMIT(graph, node->op, node->attrs, in[0], in[1], in[2], bias);
    }
    return biased ? nnt_emit_reshape(graph, biased, y->type.shape) : NULL;
}

/* Lets a matrix product do what follows it while its result is in registers or in cache.
 *
 * A weight gradient that is clipped, unscaled, summed or shared has another reader before the
 * optimizer's node, so it is left alone. */
#include "engine/ops/arithmetic.h"
#include "engine/ops/matmul.h"
#include "engine/ops/matmul_fused.h"
#include "engine/ops/matmul_tile.h"
#include "engine/ops/update.h"
#include "engine/passes/fuse.h"
#include "engine/passes/passes.h"

enum {
    /* Narrower products are quicker by a route that cannot hand its result over. */
    MIN_UPDATED_COLUMNS = 32,
};

/* Makes the producer a node of `op` that has no inputs yet. */
static bool become(const nnt_fusion *fusion, const nnt_op_def *op, nnt_fused_product_attrs attrs)
{
    nnt_tensor **inputs = nnt_graph_alloc(fusion->graph, op->n_inputs, sizeof *inputs);
    nnt_fused_product_attrs *copy = nnt_graph_alloc(fusion->graph, 1, sizeof *copy);
    if (!inputs || !copy)
        return false;
    *copy = attrs;
    fusion->producer->op = op;
    fusion->producer->attrs = copy;
    fusion->producer->inputs = inputs;
    fusion->producer->n_inputs = op->n_inputs;
    return true;
}

/* Only the later of two terms takes the sum: waiting for the other would keep its operands. */
static bool absorb_sum(const nnt_fusion *fusion)
{
    const nnt_node *sum = fusion->node;
    nnt_node *product = fusion->producer;
    if (sum->op != &nnt_op_add || product->op != &nnt_op_matmul || product->relu)
        return false;
    nnt_tensor *addend = sum->inputs[1 - fusion->input];
    nnt_tensor **operands = product->inputs;
    nnt_fused_product_attrs attrs = {.shape = nnt_matmul_of(product)};
    if (addend->id > product->outputs[0]->id || !become(fusion, &nnt_op_matmul_fused, attrs))
        return false;
    product->inputs[NNT_PRODUCT_ADDEND] = addend;
    product->inputs[NNT_PRODUCT_A] = operands[0];
    product->inputs[NNT_PRODUCT_B] = operands[1];
    product->inputs[NNT_PRODUCT_BIAS] = operands[2];
    product->relu = sum->relu;
    return true;
}

/* An operand that is a variable may have been updated by the time the fused node runs. */
static bool find_weight_gradient(const nnt_node *node, nnt_fused_product_attrs *attrs)
{
    if (node->op == &nnt_op_matmul && !node->inputs[2] && !node->relu) {
        attrs->shape = nnt_matmul_of(node);
    } else if (node->op == &nnt_op_matmul_tile_grad) {
        attrs->shape = nnt_matmul_tile_grad_product(node);
        attrs->a_offset = ((const nnt_matmul_tile_attrs *)node->attrs)->first;
    } else {
        return false;
    }
    const nnt_matmul *shape = &attrs->shape;
    return shape->transpose_a && !shape->transpose_b && shape->k <= NNT_MAX_HANDED_DEPTH &&
           shape->n >= MIN_UPDATED_COLUMNS && !nnt_tensor_root(node->inputs[0])->variable &&
           !nnt_tensor_root(node->inputs[1])->variable;
}

static bool absorb_update(const nnt_fusion *fusion)
{
    const nnt_node *update = fusion->node;
    nnt_node *product = fusion->producer;
    nnt_tensor **operands = product->inputs;
    nnt_fused_product_attrs attrs = {.update = update->op, .update_attrs = update->attrs};
    if (!nnt_op_updates_piecewise(update->op) || !find_weight_gradient(product, &attrs) ||
        !become(fusion, &nnt_op_matmul_update, attrs))
        return false;
    product->inputs[0] = operands[0];
    product->inputs[1] = operands[1];
    for (size_t i = 1; i < update->n_inputs; i++)
        product->inputs[1 + i] = update->inputs[i];
    return true;
}

void nnt_pass_fuse_products(nnt_graph *graph, const nnt_compile_options *options)
{
    (void)options;
    static nnt_fusion_rule *const rules[] = {absorb_sum, absorb_update, NULL};
    nnt_fuse_by_rules(graph, rules);
}

/* Runs fused matrix products. */
#include "engine/ops/matmul_fused.h"

#include "engine/ops/update.h"

static size_t product_scratch(const nnt_node *node, const nnt_target *target)
{
    const nnt_fused_product_attrs *attrs = node->attrs;
    return target->kernels->matmul->scratch(&attrs->shape, target->threads);
}

static double product_flops(const nnt_node *node)
{
    const nnt_matmul *shape = &((const nnt_fused_product_attrs *)node->attrs)->shape;
    return 2.0 * (double)shape->m * (double)shape->n * (double)shape->k;
}

static int fused_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = node->inputs[NNT_PRODUCT_ADDEND]->type;
    return 1;
}

static void fused_run(const nnt_call *call)
{
    const nnt_fused_product_attrs *attrs = call->attrs;
    nnt_matmul shape = attrs->shape;
    shape.relu = call->node->relu;
    nnt_matmul_extras extras = {
        .addend = call->in[NNT_PRODUCT_ADDEND],
        .bias = call->in[NNT_PRODUCT_BIAS],
    };
    call->kernels->matmul->run_fused(&call->workers, &shape,
                                     nnt_in(call, NNT_PRODUCT_A) + attrs->a_offset,
                                     call->in[NNT_PRODUCT_B], &extras, call->out[0]);
}

const nnt_op_def nnt_op_matmul_fused = {
    .name = "matmul_fused",
    .n_inputs = NNT_PRODUCT_INPUTS,
    .attrs_bytes = sizeof(nnt_fused_product_attrs),
    .flags = NNT_OP_FUSES_RELU | NNT_OP_NO_GRADIENT,
    .infer = fused_infer,
    .scratch = product_scratch,
    .flops = product_flops,
    .run = fused_run,
    .in_place_inputs = 1,
};

static void update_run(const nnt_call *call)
{
    const nnt_fused_product_attrs *attrs = call->attrs;
    nnt_update update = nnt_update_bind(attrs->update, attrs->update_attrs, call, 2);
    nnt_matmul_receiver receiver = {
        .take = update.apply,
        .context = &update,
        .arrays = {update.w, update.state[0], update.state[1]},
    };
    call->kernels->matmul->hand_over(&call->workers, &attrs->shape,
                                     nnt_in(call, 0) + attrs->a_offset, call->in[1], &receiver);
}

const nnt_op_def nnt_op_matmul_update = {
    .name = "matmul_update",
    .n_inputs = 5,
    .attrs_bytes = sizeof(nnt_fused_product_attrs),
    .flags = NNT_OP_UPDATE | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_no_outputs,
    .scratch = product_scratch,
    .flops = product_flops,
    .run = update_run,
    .unchanged_inputs = 1,
};

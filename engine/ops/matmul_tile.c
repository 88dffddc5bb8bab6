/* Products with some of the columns of x, which are read in place. */
#include "engine/ops/matmul_tile.h"

#include <string.h>

#include "engine/ops/arithmetic.h"

static size_t rows_of(const nnt_node *node, size_t input)
{
    return nnt_input_count(node, input) / nnt_shape_last(nnt_input_shape(node, input));
}

static double flops_of(nnt_matmul product)
{
    return 2.0 * (double)product.m * (double)product.n * (double)product.k;
}

/* Defines `name`_flops and `name`_scratch from `name`_product. */
#define DEFINE_FIGURES(name)                                                                       \
    static double name##_flops(const nnt_node *node)                                               \
    {                                                                                              \
        return flops_of(name##_product(node));                                                     \
    }                                                                                              \
    static size_t name##_scratch(const nnt_node *node, const nnt_target *target)                   \
    {                                                                                              \
        nnt_matmul product = name##_product(node);                                                 \
        return target->kernels->matmul->scratch(&product, target->threads);                        \
    }

static nnt_matmul forward_product(const nnt_node *node)
{
    const nnt_matmul_tile_attrs *attrs = node->attrs;
    size_t units = nnt_shape_last(nnt_input_shape(node, 2));
    return (nnt_matmul){rows_of(node, 1),
                        units,
                        attrs->rows,
                        attrs->width,
                        units,
                        units,
                        .accumulate = node->inputs[0] != NULL,
                        .relu = node->relu};
}

DEFINE_FIGURES(forward)

static int forward_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = nnt_type_of_floats(*nnt_input_shape(node, 1));
    outputs[0].shape.dims[outputs[0].shape.rank - 1] = nnt_shape_last(nnt_input_shape(node, 2));
    return 1;
}

static void forward_run(const nnt_call *call)
{
    const nnt_matmul_tile_attrs *attrs = call->attrs;
    nnt_matmul product = forward_product(call->node);
    if (call->in[0] && call->in[0] != call->out[0])
        memcpy(call->out[0], call->in[0], nnt_type_bytes(&call->node->inputs[0]->type));
    call->kernels->matmul->run(&call->workers, &product, nnt_in(call, 1) + attrs->first,
                               call->in[2], call->in[3], call->out[0]);
}

/* It adds to x's gradient so far, which saves summing a whole tensor for each tile. */
static void forward_build_grad(const nnt_grad *grad)
{
    nnt_graph *graph = grad->graph;
    nnt_tensor *x = grad->x[1];
    nnt_tensor *dy = grad->dy[0];
    grad->dx[0] = dy;
    if (grad->wanted[1]) {
        nnt_tensor *so_far = NNT_MOVE(x->gradient);
        grad->dx[1] =
            NNT_EMIT(graph, &nnt_op_matmul_tile_grad_input, grad->attrs, so_far, dy, grad->x[2]);
    }
    if (grad->wanted[2])
        grad->dx[2] = NNT_EMIT(graph, &nnt_op_matmul_tile_grad, grad->attrs, x, dy);
    if (grad->wanted[3])
        grad->dx[3] = NNT_EMIT(graph, &nnt_op_channel_sum, NULL, dy);
}

const nnt_op_def nnt_op_matmul_tile = {
    .name = "matmul_tile",
    .n_inputs = 4,
    .attrs_bytes = sizeof(nnt_matmul_tile_attrs),
    .flags = NNT_OP_FUSES_RELU,
    .infer = forward_infer,
    .scratch = forward_scratch,
    .flops = forward_flops,
    .run = forward_run,
    .build_grad = forward_build_grad,
    .in_place_inputs = 1,
};

nnt_matmul nnt_matmul_tile_grad_product(const nnt_node *node)
{
    const nnt_matmul_tile_attrs *attrs = node->attrs;
    size_t units = nnt_shape_last(nnt_input_shape(node, 1));
    return (nnt_matmul){attrs->rows, units, rows_of(node, 0),   attrs->width,
                        units,       units, .transpose_a = true};
}

DEFINE_FIGURES(nnt_matmul_tile_grad)

static int tile_grad_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    nnt_matmul product = nnt_matmul_tile_grad_product(node);
    outputs[0] = nnt_type_of_floats(NNT_SHAPE(product.m, product.n));
    return 1;
}

static void tile_grad_run(const nnt_call *call)
{
    const nnt_matmul_tile_attrs *attrs = call->attrs;
    nnt_matmul product = nnt_matmul_tile_grad_product(call->node);
    call->kernels->matmul->run(&call->workers, &product, nnt_in(call, 0) + attrs->first,
                               call->in[1], NULL, call->out[0]);
}

const nnt_op_def nnt_op_matmul_tile_grad = {
    .name = "matmul_tile_grad",
    .n_inputs = 2,
    .attrs_bytes = sizeof(nnt_matmul_tile_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = tile_grad_infer,
    .scratch = nnt_matmul_tile_grad_scratch,
    .flops = nnt_matmul_tile_grad_flops,
    .run = tile_grad_run,
};

static nnt_matmul input_grad_product(const nnt_node *node)
{
    const nnt_matmul_tile_attrs *attrs = node->attrs;
    size_t units = nnt_shape_last(nnt_input_shape(node, 1));
    return (nnt_matmul){rows_of(node, 1),    attrs->rows,       units, units, units, attrs->width,
                        .transpose_b = true, .accumulate = true};
}

DEFINE_FIGURES(input_grad)

static int input_grad_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    const nnt_matmul_tile_attrs *attrs = node->attrs;
    outputs[0] = nnt_type_of_floats(*nnt_input_shape(node, 1));
    outputs[0].shape.dims[outputs[0].shape.rank - 1] = attrs->width;
    return 1;
}

static void input_grad_run(const nnt_call *call)
{
    const nnt_matmul_tile_attrs *attrs = call->attrs;
    size_t size_bytes = nnt_type_bytes(&call->node->outputs[0]->type);
    if (!call->in[0])
        memset(call->out[0], 0, size_bytes);
    else if (call->in[0] != call->out[0])
        memcpy(call->out[0], call->in[0], size_bytes);
    nnt_matmul product = input_grad_product(call->node);
    call->kernels->matmul->run(&call->workers, &product, call->in[1], call->in[2], NULL,
                               nnt_out(call, 0) + attrs->first);
}

const nnt_op_def nnt_op_matmul_tile_grad_input = {
    .name = "matmul_tile_grad_input",
    .n_inputs = 3,
    .attrs_bytes = sizeof(nnt_matmul_tile_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = input_grad_infer,
    .scratch = input_grad_scratch,
    .flops = input_grad_flops,
    .run = input_grad_run,
    .in_place_inputs = 1,
};

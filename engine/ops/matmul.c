/* The matrix product, whose gradients are matrix products again. */
#include "engine/ops/matmul.h"

#include "engine/ops/arithmetic.h"
#include "engine/ops/movement.h"

typedef struct {
    size_t rows;
    size_t columns;
} matrix;

static matrix matrix_of(const nnt_tensor *tensor, bool transposed)
{
    size_t last = nnt_shape_last(&tensor->type.shape);
    size_t rest = nnt_tensor_count(tensor) / last;
    return transposed ? (matrix){last, rest} : (matrix){rest, last};
}

nnt_matmul nnt_matmul_of(const nnt_node *node)
{
    const nnt_matmul_attrs *attrs = node->attrs;
    matrix a = matrix_of(node->inputs[0], attrs->transpose_a);
    matrix b = matrix_of(node->inputs[1], attrs->transpose_b);
    const nnt_variable *weight = node->inputs[1]->variable;
    return (nnt_matmul){
        .m = a.rows,
        .n = b.columns,
        .k = a.columns,
        .a_stride = nnt_shape_last(nnt_input_shape(node, 0)),
        .b_stride = nnt_shape_last(nnt_input_shape(node, 1)),
        .c_stride = b.columns,
        .transpose_a = attrs->transpose_a,
        .transpose_b = attrs->transpose_b,
        .b_in_panels = weight && weight->panel_columns,
        .relu = node->relu,
    };
}

static int matmul_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    nnt_matmul product = nnt_matmul_of(node);
    if (product.k != matrix_of(node->inputs[1], product.transpose_b).rows)
        return nnt_fail(err, -EINVAL, "cannot multiply %s by %s",
                        NNT_SHAPE_TEXT(*nnt_input_shape(node, 0)),
                        NNT_SHAPE_TEXT(*nnt_input_shape(node, 1)));
    nnt_shape shape = product.transpose_a ? NNT_SHAPE(product.m, 1) : *nnt_input_shape(node, 0);
    shape.dims[shape.rank - 1] = product.n;
    outputs[0] = nnt_type_of_floats(shape);
    return 1;
}

static size_t matmul_scratch(const nnt_node *node, const nnt_target *target)
{
    nnt_matmul product = nnt_matmul_of(node);
    return target->kernels->matmul->scratch(&product, target->threads);
}

static void matmul_run(const nnt_call *call)
{
    nnt_matmul product = nnt_matmul_of(call->node);
    call->kernels->matmul->run(&call->workers, &product, call->in[0], call->in[1], call->in[2],
                               call->out[0]);
}

/* A product in the shape of input `input`. */
static nnt_tensor *gradient_product(const nnt_grad *grad, size_t input, nnt_tensor *a,
                                    bool transpose_a, nnt_tensor *b, bool transpose_b)
{
    nnt_matmul_attrs attrs = {transpose_a, transpose_b};
    nnt_tensor *product = NNT_EMIT(grad->graph, &nnt_op_matmul, &attrs, a, b, NULL);
    return nnt_emit_reshape(grad->graph, product, grad->x[input]->type.shape);
}

static void matmul_build_grad(const nnt_grad *grad)
{
    const nnt_matmul_attrs *attrs = grad->attrs;
    nnt_tensor *a = grad->x[0];
    nnt_tensor *b = grad->x[1];
    nnt_tensor *dy = grad->dy[0];
    if (grad->wanted[0] && attrs->transpose_a)
        grad->dx[0] = gradient_product(grad, 0, b, attrs->transpose_b, dy, true);
    else if (grad->wanted[0])
        grad->dx[0] = gradient_product(grad, 0, dy, false, b, !attrs->transpose_b);

    if (grad->wanted[1] && attrs->transpose_b)
        grad->dx[1] = gradient_product(grad, 1, dy, true, a, attrs->transpose_a);
    else if (grad->wanted[1])
        grad->dx[1] = gradient_product(grad, 1, a, !attrs->transpose_a, dy, false);

    if (grad->wanted[2])
        grad->dx[2] = NNT_EMIT(grad->graph, &nnt_op_channel_sum, NULL, dy);
}

static double matmul_flops(const nnt_node *node)
{
    return 2 * (double)nnt_input_count(node, 0) * (double)nnt_matmul_of(node).n;
}

const nnt_op_def nnt_op_matmul = {
    .name = "matmul",
    .n_inputs = 3,
    .attrs_bytes = sizeof(nnt_matmul_attrs),
    .flags = NNT_OP_FUSES_RELU,
    .infer = matmul_infer,
    .scratch = matmul_scratch,
    .flops = matmul_flops,
    .run = matmul_run,
    .build_grad = matmul_build_grad,
};

nnt_tensor *nnt_emit_matmul(nnt_graph *graph, nnt_tensor *a, nnt_tensor *b, nnt_tensor *bias)
{
    return NNT_EMIT(graph, &nnt_op_matmul, &(nnt_matmul_attrs){0}, a, b, bias);
}

nnt_tensor *nnt_emit_matmul_transposed(nnt_graph *graph, nnt_tensor *a, nnt_tensor *b,
                                       nnt_tensor *bias)
{
    return NNT_EMIT(graph, &nnt_op_matmul, &(nnt_matmul_attrs){.transpose_b = true}, a, b, bias);
}

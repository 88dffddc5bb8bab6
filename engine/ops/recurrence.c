/* The recurrence ops' shapes and gradient rule. recurrence_slice.c runs them. */
#include "engine/ops/recurrence.h"

#include "base/checked.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/matmul.h"
#include "engine/ops/movement.h"
#include "engine/ops/recurrence_slice.h"

enum {
    GATE_FLOPS = 20 /* For one element's activation. */
};

static nnt_type sequence_type(const nnt_node *node)
{
    nnt_shape shape = *nnt_input_shape(node, NNT_RECURRENCE_PROJECTED);
    shape.dims[shape.rank - 1] = nnt_input_shape(node, NNT_RECURRENCE_WEIGHT)->dims[0];
    return nnt_type_of_floats(shape);
}

static nnt_type state_type(const nnt_node *node)
{
    nnt_type type = sequence_type(node);
    for (size_t axis = 1; axis + 1 < type.shape.rank; axis++)
        type.shape.dims[axis] = 1;
    return type;
}

static int check_weights(const nnt_node *node, nnt_error *err)
{
    const nnt_recurrence_attrs *attrs = node->attrs;
    const nnt_shape *projected = nnt_input_shape(node, NNT_RECURRENCE_PROJECTED);
    const nnt_shape *weight = nnt_input_shape(node, NNT_RECURRENCE_WEIGHT);
    size_t gates = nnt_cell_gates(attrs->cell);
    if (projected->rank < 2 || weight->rank != 2 || weight->dims[1] != gates * weight->dims[0] ||
        weight->dims[1] != nnt_shape_last(projected))
        return nnt_fail(err, -EINVAL,
                        "a recurrence of %zu gates cannot run over %s with weights %s", gates,
                        NNT_SHAPE_TEXT(*projected), NNT_SHAPE_TEXT(*weight));
    const nnt_tensor *bias = node->inputs[NNT_RECURRENCE_BIAS];
    if (bias && !nnt_shape_equal(&bias->type.shape, &NNT_SHAPE(weight->dims[1])))
        return nnt_fail(err, -EINVAL, "its recurrent bias has the shape %s, but must have %zu",
                        NNT_SHAPE_TEXT(bias->type.shape), weight->dims[1]);
    return 0;
}

static int check_state(const nnt_node *node, size_t input, const char *name, nnt_error *err)
{
    nnt_shape wanted = state_type(node).shape;
    if (!node->inputs[input] || nnt_shape_fits(nnt_input_shape(node, input), &wanted))
        return 0;
    return nnt_fail(err, -EINVAL, "its %s state has the shape %s, but must have %s", name,
                    NNT_SHAPE_TEXT(nnt_shape_of_sample(nnt_input_shape(node, input))),
                    NNT_SHAPE_TEXT(nnt_shape_of_sample(&wanted)));
}

static int recurrence_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    NNT_TRY(check_weights(node, err));
    NNT_TRY(check_state(node, NNT_RECURRENCE_FIRST_HIDDEN, "hidden", err));
    NNT_TRY(check_state(node, NNT_RECURRENCE_FIRST_CELL, "cell", err));
    outputs[NNT_RECURRENCE_SEQUENCE] = sequence_type(node);
    outputs[NNT_RECURRENCE_LAST_HIDDEN] = state_type(node);
    outputs[NNT_RECURRENCE_LAST_CELL] = state_type(node);
    outputs[NNT_RECURRENCE_GATES] =
        nnt_type_of_floats(*nnt_input_shape(node, NNT_RECURRENCE_PROJECTED));
    outputs[NNT_RECURRENCE_PREVIOUS] = sequence_type(node);
    outputs[NNT_RECURRENCE_MEMO] = sequence_type(node);
    return NNT_RECURRENCE_OUTPUTS;
}

/* It reads no more than its cell needs, so that the rest is never kept. */
static nnt_tensor *emit_backward(const nnt_grad *grad, nnt_cell_kind cell)
{
    bool gru = cell == NNT_CELL_GRU_RESET_AFTER || cell == NNT_CELL_GRU_RESET_BEFORE;
    bool memo = cell == NNT_CELL_LSTM || cell == NNT_CELL_GRU_RESET_AFTER;
    nnt_tensor *inputs[NNT_RECURRENCE_GRAD_INPUTS] = {
        [NNT_RECURRENCE_GRAD_GATES] = grad->y[NNT_RECURRENCE_GATES],
        [NNT_RECURRENCE_GRAD_WEIGHT] = grad->x[NNT_RECURRENCE_WEIGHT],
        [NNT_RECURRENCE_GRAD_PREVIOUS] = gru ? grad->y[NNT_RECURRENCE_PREVIOUS] : NULL,
        [NNT_RECURRENCE_GRAD_MEMO] = memo ? grad->y[NNT_RECURRENCE_MEMO] : NULL,
        [NNT_RECURRENCE_GRAD_D_SEQUENCE] = grad->dy[NNT_RECURRENCE_SEQUENCE],
        [NNT_RECURRENCE_GRAD_D_LAST_HIDDEN] = grad->dy[NNT_RECURRENCE_LAST_HIDDEN],
        [NNT_RECURRENCE_GRAD_D_LAST_CELL] = grad->dy[NNT_RECURRENCE_LAST_CELL],
    };
    return nnt_graph_emit(grad->graph, &nnt_op_recurrence_grad, grad->attrs, inputs,
                          NNT_RECURRENCE_GRAD_INPUTS);
}

static nnt_tensor *emit_weight_grad(const nnt_grad *grad, nnt_cell_kind cell, nnt_tensor *d_product)
{
    nnt_tensor *previous = grad->y[NNT_RECURRENCE_PREVIOUS];
    if (cell == NNT_CELL_GRU_RESET_BEFORE)
        return NNT_EMIT(grad->graph, &nnt_op_gru_weight_grad, NULL, d_product, previous,
                        grad->y[NNT_RECURRENCE_MEMO]);
    nnt_matmul_attrs attrs = {.transpose_a = true};
    return NNT_EMIT(grad->graph, &nnt_op_matmul, &attrs, previous, d_product, NULL);
}

static void set_state_grad(const nnt_grad *grad, size_t input, nnt_tensor *gradient)
{
    if (grad->wanted[input])
        grad->dx[input] = nnt_emit_reshape(grad->graph, gradient, grad->x[input]->type.shape);
}

static void recurrence_build_grad(const nnt_grad *grad)
{
    nnt_cell_kind cell = ((const nnt_recurrence_attrs *)grad->attrs)->cell;
    nnt_tensor *d_projected = emit_backward(grad, cell);
    nnt_tensor *d_product = cell == NNT_CELL_GRU_RESET_AFTER
                                ? nnt_tensor_sibling(d_projected, NNT_RECURRENCE_D_PRODUCT)
                                : d_projected;
    grad->dx[NNT_RECURRENCE_PROJECTED] = d_projected;
    if (grad->wanted[NNT_RECURRENCE_WEIGHT])
        grad->dx[NNT_RECURRENCE_WEIGHT] = emit_weight_grad(grad, cell, d_product);
    if (grad->wanted[NNT_RECURRENCE_BIAS])
        grad->dx[NNT_RECURRENCE_BIAS] = NNT_EMIT(grad->graph, &nnt_op_channel_sum, NULL, d_product);
    set_state_grad(grad, NNT_RECURRENCE_FIRST_HIDDEN,
                   nnt_tensor_sibling(d_projected, NNT_RECURRENCE_D_FIRST_HIDDEN));
    set_state_grad(grad, NNT_RECURRENCE_FIRST_CELL,
                   nnt_tensor_sibling(d_projected, NNT_RECURRENCE_D_FIRST_CELL));
}

/* In both directions, input 0 has the gates of every step and input 1 a row for each unit. */
static double recurrence_flops(const nnt_node *node)
{
    size_t units = nnt_input_shape(node, NNT_RECURRENCE_WEIGHT)->dims[0];
    return (double)nnt_input_count(node, 0) * (double)(2 * units + GATE_FLOPS);
}

static bool recurrence_is_random(const nnt_node *node)
{
    return ((const nnt_recurrence_attrs *)node->attrs)->dropout.rate > 0;
}

const nnt_op_def nnt_op_recurrence = {
    .name = "recurrence",
    .n_inputs = NNT_RECURRENCE_INPUTS,
    .attrs_bytes = sizeof(nnt_recurrence_attrs),
    .infer = recurrence_infer,
    .scratch = nnt_recurrence_scratch,
    .flops = recurrence_flops,
    .run = nnt_recurrence_run,
    .build_grad = recurrence_build_grad,
    .is_random = recurrence_is_random,
    .optional_outputs = NNT_RECURRENCE_OUTPUTS,
    .in_place_inputs = 1,
    .in_place_output = NNT_RECURRENCE_GATES,
};

static int recurrence_grad_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[NNT_RECURRENCE_D_PROJECTED] = node->inputs[NNT_RECURRENCE_GRAD_GATES]->type;
    outputs[NNT_RECURRENCE_D_PRODUCT] = node->inputs[NNT_RECURRENCE_GRAD_GATES]->type;
    outputs[NNT_RECURRENCE_D_FIRST_HIDDEN] = state_type(node);
    outputs[NNT_RECURRENCE_D_FIRST_CELL] = state_type(node);
    return NNT_RECURRENCE_GRAD_OUTPUTS;
}

const nnt_op_def nnt_op_recurrence_grad = {
    .name = "recurrence_grad",
    .n_inputs = NNT_RECURRENCE_GRAD_INPUTS,
    .attrs_bytes = sizeof(nnt_recurrence_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = recurrence_grad_infer,
    .scratch = nnt_recurrence_scratch,
    .flops = recurrence_flops,
    .run = nnt_recurrence_run,
    .optional_outputs = NNT_RECURRENCE_GRAD_OUTPUTS - 1,
    .in_place_inputs = 1,
};

static size_t gru_units(const nnt_node *node)
{
    return nnt_shape_last(nnt_input_shape(node, 1));
}

/* The product that gives the columns of so many gates. */
static nnt_matmul gru_weight_product(const nnt_node *node, size_t gates)
{
    size_t units = gru_units(node);
    return (nnt_matmul){
        .m = units,
        .n = gates * units,
        .k = nnt_input_count(node, 1) / units,
        .a_stride = units,
        .b_stride = 3 * units,
        .c_stride = 3 * units,
        .transpose_a = true,
    };
}

static int gru_weight_grad_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = nnt_type_of_floats(NNT_SHAPE(gru_units(node), 3 * gru_units(node)));
    return 1;
}

static size_t gru_weight_grad_scratch(const nnt_node *node, const nnt_target *target)
{
    nnt_matmul gates = gru_weight_product(node, 2);
    nnt_matmul candidate = gru_weight_product(node, 1);
    return nnt_max(target->kernels->matmul->scratch(&gates, target->threads),
                   target->kernels->matmul->scratch(&candidate, target->threads));
}

static void gru_weight_grad_run(const nnt_call *call)
{
    const nnt_matmul_kernels *matmul = call->kernels->matmul;
    nnt_matmul gates = gru_weight_product(call->node, 2);
    nnt_matmul candidate = gru_weight_product(call->node, 1);
    matmul->run(&call->workers, &gates, nnt_in(call, 1), nnt_in(call, 0), NULL, nnt_out(call, 0));
    matmul->run(&call->workers, &candidate, nnt_in(call, 2), nnt_in(call, 0) + gates.n, NULL,
                nnt_out(call, 0) + gates.n);
}

static double gru_weight_grad_flops(const nnt_node *node)
{
    return 2 * (double)nnt_input_count(node, 0) * (double)gru_units(node);
}

const nnt_op_def nnt_op_gru_weight_grad = {
    .name = "gru_weight_grad",
    .n_inputs = 3,
    .flags = NNT_OP_NO_GRADIENT,
    .infer = gru_weight_grad_infer,
    .scratch = gru_weight_grad_scratch,
    .flops = gru_weight_grad_flops,
    .run = gru_weight_grad_run,
};

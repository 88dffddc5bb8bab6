/* Grouped convolution in its three directions. With one channel to a group it has kernels of its
 * own. Otherwise each group in turn is copied out to scratch and is a plain convolution. */
#include "engine/ops/grouped_conv.h"

#include <string.h>

#include "base/checked.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/conv.h"
#include "engine/ops/stretch.h"

/* A pass reads two operands and writes a third. */
enum {
    FIRST,
    SECOND,
    RESULT,
    OPERANDS
};

static bool is_depthwise(const nnt_grouped_conv_attrs *attrs)
{
    return attrs->groups == attrs->window.in_c && attrs->groups == attrs->window.out_c;
}

static nnt_window group_window(const nnt_grouped_conv_attrs *attrs)
{
    nnt_window window = attrs->window;
    window.in_c /= attrs->groups;
    window.out_c /= attrs->groups;
    return window;
}

static nnt_conv_pass pass_of(const nnt_node *node)
{
    if (node->op == &nnt_op_grouped_conv)
        return NNT_CONV_FORWARD;
    return node->op == &nnt_op_grouped_conv_grad_input ? NNT_CONV_GRAD_INPUT : NNT_CONV_GRAD_FILTER;
}

/* In memory every operand is a matrix, of which a group owns adjacent columns. */
typedef struct {
    size_t rows;
    size_t columns; /* Of one group. */
} group_slice;

static group_slice slice_of(const nnt_node *node, size_t operand)
{
    const nnt_grouped_conv_attrs *attrs = node->attrs;
    const nnt_tensor *tensor = operand == RESULT ? node->outputs[0] : node->inputs[operand];
    size_t channels = nnt_tensor_channels(tensor);
    return (group_slice){nnt_tensor_count(tensor) / channels, channels / attrs->groups};
}

/* Scratch holds a slice of each operand, and from OPERANDS on what the kernel needs. */
static size_t slice_offset_bytes(const nnt_node *node, size_t operand)
{
    size_t offset = 0;
    for (size_t i = 0; i < operand; i++) {
        group_slice slice = slice_of(node, i);
        offset += nnt_round_up(slice.rows * slice.columns * sizeof(float), 64);
    }
    return offset;
}

static size_t grouped_scratch(const nnt_node *node, const nnt_target *target)
{
    const nnt_grouped_conv_attrs *attrs = node->attrs;
    if (is_depthwise(attrs))
        return target->kernels->depthwise->scratch(&attrs->window, pass_of(node), target->threads);
    nnt_window window = group_window(attrs);
    return slice_offset_bytes(node, OPERANDS) +
           target->kernels->conv->scratch(&window, pass_of(node), target->threads);
}

typedef struct {
    group_slice slice;
    const float *from;
    size_t from_stride;
    float *to;
    size_t to_stride;
} slice_copy;

static size_t rows_per_task(const slice_copy *copy)
{
    return nnt_div_up(NNT_SPAN_ELEMENTS, copy->slice.columns);
}

static void copy_rows(void *context, size_t task, size_t thread)
{
    (void)thread;
    const slice_copy *copy = context;
    size_t first = task * rows_per_task(copy);
    size_t end = nnt_min(first + rows_per_task(copy), copy->slice.rows);
    for (size_t row = first; row < end; row++)
        memcpy(copy->to + row * copy->to_stride, copy->from + row * copy->from_stride,
               copy->slice.columns * sizeof(float));
}

/* Copies a group's slice of an input to `dense`, or that of the result from it. */
static void copy_slice(const nnt_call *call, size_t operand, size_t group, float *dense)
{
    const nnt_grouped_conv_attrs *attrs = call->attrs;
    group_slice slice = slice_of(call->node, operand);
    size_t stride = slice.columns * attrs->groups;
    float *whole = operand == RESULT ? nnt_out(call, 0) : nnt_in(call, operand);
    float *part = whole + group * slice.columns;
    slice_copy copy = operand == RESULT ? (slice_copy){slice, dense, slice.columns, part, stride}
                                        : (slice_copy){slice, part, stride, dense, slice.columns};
    nnt_pool_run(call->workers.pool, nnt_div_up(slice.rows, rows_per_task(&copy)), copy_rows,
                 &copy);
}

typedef struct {
    const nnt_conv_kernels *kernels;
    nnt_workers workers;
    nnt_window window;
    float *operands[OPERANDS];
} convolution;

static void convolve(const nnt_call *call, const convolution *c, size_t group)
{
    float *const *data = c->operands;
    nnt_conv_pass pass = pass_of(call->node);
    if (pass == NNT_CONV_GRAD_INPUT) {
        c->kernels->grad_input(&c->workers, &c->window, data[FIRST], data[SECOND], data[RESULT]);
    } else if (pass == NNT_CONV_GRAD_FILTER) {
        c->kernels->grad_filter(&c->workers, &c->window, data[FIRST], data[SECOND], data[RESULT]);
    } else {
        const float *bias = call->in[2] ? nnt_in(call, 2) + group * c->window.out_c : NULL;
        c->kernels->forward(&c->workers, &c->window, data[FIRST], data[SECOND], bias,
                            call->node->relu, data[RESULT]);
    }
}

static void *scratch_for(const nnt_call *call, size_t operand)
{
    return (char *)call->workers.scratch + slice_offset_bytes(call->node, operand);
}

static void grouped_run(const nnt_call *call)
{
    const nnt_grouped_conv_attrs *attrs = call->attrs;
    if (is_depthwise(attrs)) {
        convolution whole = {call->kernels->depthwise,
                             call->workers,
                             attrs->window,
                             {call->in[FIRST], call->in[SECOND], call->out[0]}};
        convolve(call, &whole, 0);
        return;
    }
    convolution part = {
        call->kernels->conv,
        {call->workers.pool, scratch_for(call, OPERANDS)},
        group_window(attrs),
        {scratch_for(call, FIRST), scratch_for(call, SECOND), scratch_for(call, RESULT)},
    };
    for (size_t group = 0; group < attrs->groups; group++) {
        copy_slice(call, FIRST, group, part.operands[FIRST]);
        copy_slice(call, SECOND, group, part.operands[SECOND]);
        convolve(call, &part, group);
        copy_slice(call, RESULT, group, part.operands[RESULT]);
    }
}

static void grouped_build_grad(const nnt_grad *grad)
{
    nnt_graph *graph = grad->graph;
    nnt_tensor *dy = grad->dy[0];
    if (grad->wanted[0])
        grad->dx[0] = NNT_EMIT(graph, &nnt_op_grouped_conv_grad_input, grad->attrs, dy, grad->x[1]);
    if (grad->wanted[1])
        grad->dx[1] =
            NNT_EMIT(graph, &nnt_op_grouped_conv_grad_filter, grad->attrs, grad->x[0], dy);
    if (grad->wanted[2])
        grad->dx[2] = NNT_EMIT(graph, &nnt_op_channel_sum, NULL, dy);
}

/* The window's shape rules serve, since the attributes start with it. */
static double grouped_flops(const nnt_node *node)
{
    const nnt_grouped_conv_attrs *attrs = node->attrs;
    return nnt_conv_flops(&attrs->window) / (double)attrs->groups;
}

const nnt_op_def nnt_op_grouped_conv = {
    .name = "grouped_conv",
    .n_inputs = 3,
    .attrs_bytes = sizeof(nnt_grouped_conv_attrs),
    .flags = NNT_OP_FUSES_RELU,
    .infer = nnt_infer_window_output,
    .layout = nnt_layout_conv,
    .scratch = grouped_scratch,
    .flops = grouped_flops,
    .run = grouped_run,
    .build_grad = grouped_build_grad,
};

const nnt_op_def nnt_op_grouped_conv_grad_input = {
    .name = "grouped_conv_grad_input",
    .n_inputs = 2,
    .attrs_bytes = sizeof(nnt_grouped_conv_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_window_input,
    .scratch = grouped_scratch,
    .flops = grouped_flops,
    .run = grouped_run,
};

static int grad_filter_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    const nnt_grouped_conv_attrs *attrs = node->attrs;
    NNT_TRY(nnt_op_conv_grad_filter.infer(node, outputs, err));
    outputs[0].shape.dims[1] /= attrs->groups;
    return 1;
}

const nnt_op_def nnt_op_grouped_conv_grad_filter = {
    .name = "grouped_conv_grad_filter",
    .n_inputs = 2,
    .attrs_bytes = sizeof(nnt_grouped_conv_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = grad_filter_infer,
    .scratch = grouped_scratch,
    .flops = grouped_flops,
    .run = grouped_run,
};

nnt_tensor *nnt_emit_grouped_conv(nnt_graph *graph, nnt_grouped_conv_attrs attrs, nnt_tensor *x,
                                  nnt_tensor *filter, nnt_tensor *bias)
{
    nnt_window *window = &attrs.window;
    /* Several filters for each channel are one filter each for as many copies of it. */
    if (attrs.groups == window->in_c) {
        x = nnt_emit_stretch(graph, x, (nnt_stretch_attrs){1, window->out_c / window->in_c, false});
        window->in_c = window->out_c;
        attrs.groups = window->out_c;
    }
    return NNT_EMIT(graph, &nnt_op_grouped_conv, &attrs, x, filter, bias);
}

/* Extremes, products and running sums along an axis. */
#include "engine/ops/line.h"

#include <math.h>

/* Where one line's elements lie. */
typedef struct {
    size_t start, stride, length;
    bool reverse;
} line;

static line first_line(const nnt_line_attrs *attrs, const nnt_type *type)
{
    size_t strides[NNT_MAX_RANK];
    nnt_type_strides(type, strides);
    return (line){0, strides[attrs->axis], type->shape.dims[attrs->axis], attrs->reverse};
}

/* Lines are numbered in the order that their results have in memory. */
static void move_to(line *l, size_t index)
{
    l->start = index / l->stride * l->stride * l->length + index % l->stride;
}

static size_t place_of(const line *l, size_t step)
{
    return l->reverse ? l->length - 1 - step : step;
}

static size_t offset_of(const line *l, size_t step)
{
    return l->start + place_of(l, step) * l->stride;
}

/* The step at which the extreme is first met. A NaN beats any number. */
static size_t find_extreme(const line *l, nnt_line_kind kind, const float *x)
{
    float sign = kind == NNT_LINE_MAX || kind == NNT_LINE_PLACE_OF_MAX ? 1 : -1;
    size_t found = 0;
    float best = sign * x[offset_of(l, 0)];
    for (size_t step = 1; step < l->length && !isnan(best); step++) {
        float value = sign * x[offset_of(l, step)];
        if (value > best || isnan(value)) {
            best = value;
            found = step;
        }
    }
    return found;
}

static float product_of(const line *l, const float *x)
{
    double product = 1;
    for (size_t step = 0; step < l->length; step++)
        product *= x[offset_of(l, step)];
    return (float)product;
}

static void write_running_sums(const line *l, bool exclusive, const float *x, float *y)
{
    double sum = 0;
    for (size_t step = 0; step < l->length; step++) {
        size_t at = offset_of(l, step);
        double before = sum;
        sum += x[at];
        y[at] = (float)(exclusive ? before : sum);
    }
}

static bool gives_place(nnt_line_kind kind)
{
    return kind == NNT_LINE_PLACE_OF_MAX || kind == NNT_LINE_PLACE_OF_MIN;
}

void nnt_line_run(const nnt_line_attrs *attrs, const nnt_type *type, size_t first, size_t count,
                  const float *x, float *y)
{
    line l = first_line(attrs, type);
    for (size_t index = first; index < first + count; index++) {
        move_to(&l, index);
        if (attrs->kind == NNT_LINE_RUNNING_SUM)
            write_running_sums(&l, attrs->exclusive, x, y);
        else if (attrs->kind == NNT_LINE_PRODUCT)
            y[index] = product_of(&l, x);
        else if (gives_place(attrs->kind))
            y[index] = (float)place_of(&l, find_extreme(&l, attrs->kind, x));
        else
            y[index] = x[offset_of(&l, find_extreme(&l, attrs->kind, x))];
    }
}

static nnt_shape result_shape(const nnt_line_attrs *attrs, nnt_shape x)
{
    if (attrs->kind != NNT_LINE_RUNNING_SUM)
        x.dims[attrs->axis] = 1;
    return x;
}

static int line_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = node->inputs[0]->type;
    outputs[0].shape = result_shape(node->attrs, outputs[0].shape);
    return 1;
}

/* x is the last input of the ops and of the gradient. */
static void run_by_lines(const nnt_call *call, nnt_span_fn *run)
{
    const nnt_line_attrs *attrs = call->attrs;
    const nnt_shape *shape = nnt_input_shape(call->node, call->node->n_inputs - 1);
    size_t length = shape->dims[attrs->axis];
    nnt_call_rows(call, nnt_shape_count(shape) / length, length, run);
}

static void line_span(const nnt_call *call, size_t first, size_t count)
{
    nnt_line_run(call->attrs, &call->node->inputs[0]->type, first, count, call->in[0],
                 call->out[0]);
}

static void line_run(const nnt_call *call)
{
    run_by_lines(call, line_span);
}

static void line_build_grad(const nnt_grad *grad)
{
    nnt_line_attrs attrs = *(const nnt_line_attrs *)grad->attrs;
    if (attrs.kind == NNT_LINE_RUNNING_SUM) {
        attrs.reverse = !attrs.reverse;
        grad->dx[0] = nnt_emit_line(grad->graph, grad->dy[0], attrs);
    } else {
        grad->dx[0] = NNT_EMIT(grad->graph, &nnt_op_line_grad, &attrs, grad->dy[0], grad->x[0]);
    }
}

const nnt_op_def nnt_op_line = {
    .name = "line",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_line_attrs),
    .infer = line_infer,
    .layout = nnt_layout_shared,
    .run = line_run,
    .build_grad = line_build_grad,
};

const nnt_op_def nnt_op_line_place = {
    .name = "line_place",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_line_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = line_infer,
    .layout = nnt_layout_shared,
    .run = line_run,
};

nnt_tensor *nnt_emit_line(nnt_graph *graph, nnt_tensor *x, nnt_line_attrs attrs)
{
    return NNT_EMIT(graph, gives_place(attrs.kind) ? &nnt_op_line_place : &nnt_op_line, &attrs, x);
}

static void share_among_extremes(const line *l, nnt_line_kind kind, float dy, const float *x,
                                 float *dx)
{
    float extreme = x[offset_of(l, find_extreme(l, kind, x))];
    size_t ties = 0;
    for (size_t step = 0; step < l->length; step++)
        ties += x[offset_of(l, step)] == extreme;
    for (size_t step = 0; step < l->length; step++)
        dx[offset_of(l, step)] = x[offset_of(l, step)] == extreme ? dy / (float)ties : 0;
}

/* What comes before times what comes after, since dividing the product would fail at a zero. */
static void multiply_by_others(const line *l, float dy, const float *x, float *dx)
{
    double before = dy;
    for (size_t step = 0; step < l->length; step++) {
        dx[offset_of(l, step)] = (float)before;
        before *= x[offset_of(l, step)];
    }
    double after = 1;
    for (size_t step = l->length; step-- > 0;) {
        size_t at = offset_of(l, step);
        dx[at] = (float)(dx[at] * after);
        after *= x[at];
    }
}

static void line_grad_span(const nnt_call *call, size_t first, size_t count)
{
    const nnt_line_attrs *attrs = call->attrs;
    line l = first_line(attrs, &call->node->inputs[1]->type);
    for (size_t index = first; index < first + count; index++) {
        move_to(&l, index);
        float dy = nnt_in(call, 0)[index];
        if (attrs->kind == NNT_LINE_PRODUCT)
            multiply_by_others(&l, dy, call->in[1], call->out[0]);
        else
            share_among_extremes(&l, attrs->kind, dy, call->in[1], call->out[0]);
    }
}

static void line_grad_run(const nnt_call *call)
{
    run_by_lines(call, line_grad_span);
}

static int line_grad_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = node->inputs[1]->type;
    return 1;
}

const nnt_op_def nnt_op_line_grad = {
    .name = "line_grad",
    .n_inputs = 2,
    .attrs_bytes = sizeof(nnt_line_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = line_grad_infer,
    .run = line_grad_run,
};

/* Repeats or interpolates along an axis. In any layout, a tensor is a list of rows that each hold
 * all that is faster in memory than that axis. */
#include "engine/ops/stretch.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"

/* Of the tensor that is not stretched. */
typedef struct {
    size_t rows, columns;
    size_t length; /* Of the axis. */
} short_side;

static short_side short_side_of(const nnt_call *call)
{
    const nnt_node *node = call->node;
    const nnt_stretch_attrs *attrs = call->attrs;
    const nnt_tensor *tensor = node->op == &nnt_op_stretch ? node->inputs[0] : node->outputs[0];
    size_t strides[NNT_MAX_RANK];
    nnt_type_strides(&tensor->type, strides);
    size_t columns = strides[attrs->axis];
    return (short_side){nnt_tensor_count(tensor) / columns, columns,
                        tensor->type.shape.dims[attrs->axis]};
}

/* How far copy `copy` of an element leans to the next one, or if negative to the one before. */
static float lean_of(const nnt_stretch_attrs *attrs, size_t copy)
{
    return attrs->linear ? ((float)copy + 0.5F) / (float)attrs->factor - 0.5F : 0;
}

/* The next row along the axis or the one before; at the ends, the row itself. */
static size_t neighbour(const short_side *side, size_t row, bool next)
{
    size_t place = row % side->length;
    if (next)
        return place + 1 < side->length ? row + 1 : row;
    return place > 0 ? row - 1 : row;
}

/* y = alpha a + beta b. Rows of one element are common, and not worth a kernel. */
static void blend(const nnt_call *call, size_t count, float alpha, const float *a, float beta,
                  const float *b, float *y)
{
    if (count == 1)
        *y = alpha * *a + beta * *b;
    else
        call->kernels->span->combine(count, alpha, a, beta, b, y);
}

static void stretch_rows(const nnt_call *call, size_t first, size_t count)
{
    const nnt_stretch_attrs *attrs = call->attrs;
    short_side side = short_side_of(call);
    const float *x = call->in[0];
    float *y = nnt_out(call, 0) + first * attrs->factor * side.columns;
    for (size_t row = first; row < first + count; row++) {
        const float *own = x + row * side.columns;
        for (size_t copy = 0; copy < attrs->factor; copy++, y += side.columns) {
            float lean = lean_of(attrs, copy);
            if (lean != 0)
                blend(call, side.columns, 1 - fabsf(lean), own, fabsf(lean),
                      x + neighbour(&side, row, lean > 0) * side.columns, y);
            else if (side.columns == 1)
                *y = *own;
            else
                memcpy(y, own, side.columns * sizeof *y);
        }
    }
}

/* Leans are symmetric: where a row's copy leans to a neighbour, the mirrored copy of that
 * neighbour leans back as far. At an end, the copy leans on its own row. */
static void gather_rows(const nnt_call *call, size_t first, size_t count)
{
    const nnt_stretch_attrs *attrs = call->attrs;
    short_side side = short_side_of(call);
    const float *dy = call->in[0];
    memset(nnt_out(call, 0) + first * side.columns, 0, count * side.columns * sizeof *dy);
    for (size_t row = first; row < first + count; row++) {
        float *dx = nnt_out(call, 0) + row * side.columns;
        for (size_t copy = 0; copy < attrs->factor; copy++) {
            float lean = lean_of(attrs, copy);
            size_t own = row * attrs->factor + copy;
            blend(call, side.columns, 1, dx, 1 - fabsf(lean), dy + own * side.columns, dx);
            if (lean == 0)
                continue;
            size_t other = neighbour(&side, row, lean > 0);
            size_t back = other == row ? own : (other + 1) * attrs->factor - 1 - copy;
            blend(call, side.columns, 1, dx, fabsf(lean), dy + back * side.columns, dx);
        }
    }
}

static void stretch_run(const nnt_call *call)
{
    const nnt_stretch_attrs *attrs = call->attrs;
    short_side side = short_side_of(call);
    nnt_call_rows(call, side.rows, side.columns * attrs->factor,
                  call->node->op == &nnt_op_stretch ? stretch_rows : gather_rows);
}

static int stretch_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    const nnt_stretch_attrs *attrs = node->attrs;
    outputs[0] = node->inputs[0]->type;
    size_t *length = &outputs[0].shape.dims[attrs->axis];
    if (!nnt_checked_mul(*length, attrs->factor, length))
        return nnt_fail(err, -EINVAL, "a factor of %zu is too large", attrs->factor);
    return 1;
}

static void stretch_build_grad(const nnt_grad *grad)
{
    grad->dx[0] = NNT_EMIT(grad->graph, &nnt_op_stretch_grad, grad->attrs, grad->dy[0]);
}

const nnt_op_def nnt_op_stretch = {
    .name = "stretch",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_stretch_attrs),
    .infer = stretch_infer,
    .layout = nnt_layout_shared,
    .run = stretch_run,
    .build_grad = stretch_build_grad,
};

nnt_tensor *nnt_emit_stretch(nnt_graph *graph, nnt_tensor *x, nnt_stretch_attrs attrs)
{
    return attrs.factor == 1 ? x : NNT_EMIT(graph, &nnt_op_stretch, &attrs, x);
}

static int stretch_grad_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    const nnt_stretch_attrs *attrs = node->attrs;
    outputs[0] = node->inputs[0]->type;
    outputs[0].shape.dims[attrs->axis] /= attrs->factor;
    return 1;
}

const nnt_op_def nnt_op_stretch_grad = {
    .name = "stretch_grad",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_stretch_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = stretch_grad_infer,
    .run = stretch_run,
};

static int cycle_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = node->inputs[0]->type;
    outputs[0].shape.dims[0] = *(const size_t *)node->attrs;
    return 1;
}

/* In row-major order, the output is the whole input over and over. */
static void cycle_span(const nnt_call *call, size_t first, size_t count)
{
    size_t period = nnt_input_count(call->node, 0);
    size_t preceding = nnt_step_preceding(call->step, nnt_tensor_count(call->node->outputs[0]));
    for (size_t at = first, end = first + count; at < end;) {
        size_t phase = (preceding + at) % period;
        size_t part = nnt_min(period - phase, end - at);
        memcpy(nnt_out(call, 0) + at, nnt_in(call, 0) + phase, part * sizeof(float));
        at += part;
    }
}

static void cycle_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_tensor_count(call->node->outputs[0]), cycle_span);
}

static void cycle_build_grad(const nnt_grad *grad)
{
    size_t length = grad->x[0]->type.shape.dims[0];
    grad->dx[0] = NNT_EMIT(grad->graph, &nnt_op_cycle_grad, &length, grad->dy[0]);
}

const nnt_op_def nnt_op_cycle = {
    .name = "cycle",
    .n_inputs = 1,
    .attrs_bytes = sizeof(size_t),
    .infer = cycle_infer,
    .run = cycle_run,
    .build_grad = cycle_build_grad,
};

static void cycle_grad_span(const nnt_call *call, size_t first, size_t count)
{
    size_t period = nnt_tensor_count(call->node->outputs[0]);
    size_t total = nnt_input_count(call->node, 0);
    size_t phase = nnt_step_preceding(call->step, total) % period;
    memset(nnt_out(call, 0) + first, 0, count * sizeof(float));
    /* Places count from the start of the period in which dy begins. */
    for (size_t at = first; at < phase + total; at += period) {
        size_t from = nnt_max(at, phase);
        size_t end = nnt_min(at + count, phase + total);
        if (from >= end)
            continue;
        float *dx = nnt_out(call, 0) + from % period;
        call->kernels->span->add(end - from, dx, nnt_in(call, 0) + (from - phase), dx);
    }
}

static void cycle_grad_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_tensor_count(call->node->outputs[0]), cycle_grad_span);
}

const nnt_op_def nnt_op_cycle_grad = {
    .name = "cycle_grad",
    .n_inputs = 1,
    .attrs_bytes = sizeof(size_t),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = cycle_infer,
    .run = cycle_grad_run,
};

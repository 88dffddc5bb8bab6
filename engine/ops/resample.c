/* Resamples along an axis. In any layout, a tensor is a list of blocks that each have one row for
 * each place on that axis. */
#include "engine/ops/resample.h"

#include <math.h>
#include <string.h>

nnt_resample_tap nnt_resample_tap_of(const nnt_resample_attrs *attrs, size_t inputs, size_t i)
{
    double place = ((double)i + attrs->lead) * attrs->span / attrs->steps + attrs->shift;
    place = fmin(fmax(place, 0), (double)(inputs - 1));
    size_t index = (size_t)place;
    double part = place - (double)index;
    if (attrs->method == NNT_RESAMPLE_LINEAR)
        return (nnt_resample_tap){index, (float)part};
    bool next = (attrs->method == NNT_RESAMPLE_HALF_DOWN && part > 0.5) ||
                (attrs->method == NNT_RESAMPLE_HALF_UP && part >= 0.5) ||
                (attrs->method == NNT_RESAMPLE_CEIL && part > 0);
    return (nnt_resample_tap){index + next, 0};
}

/* Of the call's input. */
typedef struct {
    size_t blocks, rows, columns;
} sizes;

static sizes sizes_of(const nnt_call *call)
{
    const nnt_resample_attrs *attrs = call->attrs;
    const nnt_type *type = &call->node->inputs[0]->type;
    size_t strides[NNT_MAX_RANK];
    nnt_type_strides(type, strides);
    size_t rows = type->shape.dims[attrs->axis];
    size_t columns = strides[attrs->axis];
    return (sizes){nnt_shape_count(&type->shape) / (rows * columns), rows, columns};
}

static void resample_rows(const nnt_call *call, size_t first, size_t count)
{
    const nnt_resample_attrs *attrs = call->attrs;
    sizes in = sizes_of(call);
    for (size_t row = first; row < first + count; row++) {
        nnt_resample_tap tap = nnt_resample_tap_of(attrs, in.rows, row % attrs->length);
        const float *x = nnt_in(call, 0) + (row / attrs->length * in.rows + tap.index) * in.columns;
        float *y = nnt_out(call, 0) + row * in.columns;
        if (tap.lean == 0)
            memcpy(y, x, in.columns * sizeof *y);
        else
            call->kernels->span->combine(in.columns, 1 - tap.lean, x, tap.lean, x + in.columns, y);
    }
}

static void resample_run(const nnt_call *call)
{
    const nnt_resample_attrs *attrs = call->attrs;
    sizes in = sizes_of(call);
    nnt_call_rows(call, in.blocks * attrs->length, in.columns, resample_rows);
}

static int resample_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    const nnt_resample_attrs *attrs = node->attrs;
    outputs[0] = node->inputs[0]->type;
    outputs[0].shape.dims[attrs->axis] = attrs->length;
    return 1;
}

static void resample_build_grad(const nnt_grad *grad)
{
    nnt_resample_attrs attrs = *(const nnt_resample_attrs *)grad->attrs;
    attrs.length = grad->x[0]->type.shape.dims[attrs.axis];
    grad->dx[0] = NNT_EMIT(grad->graph, &nnt_op_resample_grad, &attrs, grad->dy[0]);
}

const nnt_op_def nnt_op_resample = {
    .name = "resample",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_resample_attrs),
    .infer = resample_infer,
    .layout = nnt_layout_shared,
    .run = resample_run,
    .build_grad = resample_build_grad,
};

/* A task takes whole blocks, since several rows add to one. */
static void scatter_blocks(const nnt_call *call, size_t first, size_t count)
{
    const nnt_resample_attrs *attrs = call->attrs;
    const nnt_span_kernels *span = call->kernels->span;
    sizes in = sizes_of(call);
    size_t block = attrs->length * in.columns;
    memset(nnt_out(call, 0) + first * block, 0, count * block * sizeof(float));
    for (size_t row = first * in.rows; row < (first + count) * in.rows; row++) {
        nnt_resample_tap tap = nnt_resample_tap_of(attrs, attrs->length, row % in.rows);
        const float *dy = nnt_in(call, 0) + row * in.columns;
        float *dx = nnt_out(call, 0) + row / in.rows * block + tap.index * in.columns;
        span->combine(in.columns, 1, dx, 1 - tap.lean, dy, dx);
        if (tap.lean != 0)
            span->combine(in.columns, 1, dx + in.columns, tap.lean, dy, dx + in.columns);
    }
}

static void resample_grad_run(const nnt_call *call)
{
    sizes in = sizes_of(call);
    nnt_call_rows(call, in.blocks, in.rows * in.columns, scatter_blocks);
}

const nnt_op_def nnt_op_resample_grad = {
    .name = "resample_grad",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_resample_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = resample_infer,
    .run = resample_grad_run,
};

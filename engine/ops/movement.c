/* Views and strided copies. */
#include "engine/ops/movement.h"

#include <string.h>

#include "base/checked.h"

static int reshape_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    const nnt_type *type = node->attrs;
    if (nnt_shape_count(&type->shape) != nnt_input_count(node, 0))
        return nnt_fail(err, -EINVAL, "cannot reshape %s to %s",
                        NNT_SHAPE_TEXT(nnt_shape_of_sample(nnt_input_shape(node, 0))),
                        NNT_SHAPE_TEXT(nnt_shape_of_sample(&type->shape)));
    outputs[0] = *type;
    return 1;
}

static void reshape_build_grad(const nnt_grad *grad)
{
    grad->dx[0] = NNT_EMIT(grad->graph, &nnt_op_reshape, &grad->x[0]->type, grad->dy[0]);
}

const nnt_op_def nnt_op_reshape = {
    .name = "reshape",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_type),
    .flags = NNT_OP_VIEW,
    .infer = reshape_infer,
    .build_grad = reshape_build_grad,
};

nnt_tensor *nnt_emit_reshape(nnt_graph *graph, nnt_tensor *x, nnt_shape shape)
{
    if (nnt_shape_equal(&shape, &x->type.shape))
        return x;
    nnt_type type = {.shape = shape, .dtype = x->type.dtype};
    return NNT_EMIT(graph, &nnt_op_reshape, &type, x);
}

/* A copy that writes densely, reading along each output axis with its own stride. The innermost
 * axis and the one that is dense in the input make a plane, which one kernel call transposes. */
typedef struct {
    const nnt_call *call;
    size_t rank;
    size_t dims[NNT_MAX_RANK];
    size_t strides[NNT_MAX_RANK];
    size_t dense_axis;
    size_t planes;
    size_t planes_per_task;
} strided_copy;

/* Adds the next faster output axis, merging it with the last where the input allows. */
static void add_axis(strided_copy *copy, size_t length, size_t stride)
{
    if (length == 1)
        return;
    if (copy->rank && copy->strides[copy->rank - 1] == length * stride)
        copy->dims[copy->rank - 1] *= length;
    else
        copy->dims[copy->rank++] = length;
    copy->strides[copy->rank - 1] = stride;
    if (stride == 1)
        copy->dense_axis = copy->rank - 1;
}

static void copy_plane(const strided_copy *copy, size_t plane)
{
    size_t last = copy->rank - 1;
    const float *from = nnt_in(copy->call, 0);
    float *to = nnt_out(copy->call, 0);
    size_t to_stride = copy->dims[last];
    size_t dense_to_stride = 0;
    for (size_t axis = last; axis-- > 0;) {
        if (axis == copy->dense_axis) {
            dense_to_stride = to_stride;
        } else {
            from += plane % copy->dims[axis] * copy->strides[axis];
            to += plane % copy->dims[axis] * to_stride;
            plane /= copy->dims[axis];
        }
        to_stride *= copy->dims[axis];
    }
    if (copy->dense_axis == last)
        memcpy(to, from, copy->dims[last] * sizeof *to);
    else
        copy->call->kernels->span->transpose(copy->dims[last], copy->dims[copy->dense_axis], from,
                                             copy->strides[last], to, dense_to_stride);
}

static void copy_planes(void *context, size_t task, size_t thread)
{
    (void)thread;
    const strided_copy *copy = context;
    size_t first = task * copy->planes_per_task;
    for (size_t plane = first; plane < nnt_min(first + copy->planes_per_task, copy->planes);
         plane++)
        copy_plane(copy, plane);
}

static void run_copy(strided_copy *copy)
{
    copy->rank = nnt_max(copy->rank, 1);
    size_t plane_elements = copy->dims[copy->rank - 1];
    if (copy->dense_axis != copy->rank - 1)
        plane_elements *= copy->dims[copy->dense_axis];
    copy->planes = nnt_input_count(copy->call->node, 0) / plane_elements;
    copy->planes_per_task = nnt_div_up(NNT_SPAN_ELEMENTS, plane_elements);
    nnt_pool_run(copy->call->workers.pool, nnt_div_up(copy->planes, copy->planes_per_task),
                 copy_planes, copy);
}

/* `axes` lists the input's logical axes in the output's memory order. */
static void copy_in_order(const nnt_call *call, const size_t *axes)
{
    const nnt_type *type = &call->node->inputs[0]->type;
    size_t strides[NNT_MAX_RANK];
    nnt_type_strides(type, strides);
    strided_copy copy = {.call = call, .dims = {1}};
    for (size_t i = 0; i < type->shape.rank; i++)
        add_axis(&copy, type->shape.dims[axes[i]], strides[axes[i]]);
    run_copy(&copy);
}

static int relayout_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    outputs[0] = node->inputs[0]->type;
    outputs[0].layout = *(const nnt_layout *)node->attrs;
    return 1;
}

static void relayout_run(const nnt_call *call)
{
    copy_in_order(call, nnt_layout_axes(call->node->outputs[0]->type.layout));
}

static void relayout_build_grad(const nnt_grad *grad)
{
    grad->dx[0] = nnt_emit_layout(grad->graph, grad->dy[0], grad->x[0]->type.layout);
}

const nnt_op_def nnt_op_relayout = {
    .name = "relayout",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_layout),
    .infer = relayout_infer,
    .layout = nnt_layout_shared,
    .run = relayout_run,
    .build_grad = relayout_build_grad,
};

nnt_tensor *nnt_emit_layout(nnt_graph *graph, nnt_tensor *x, nnt_layout layout)
{
    if (x->type.layout == layout)
        return x;
    if (!nnt_type_same_order(&x->type, layout))
        return NNT_EMIT(graph, &nnt_op_relayout, &layout, x);
    nnt_type type = x->type;
    type.layout = layout;
    return NNT_EMIT(graph, &nnt_op_reshape, &type, x);
}

static int permute_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    const nnt_permute_attrs *attrs = node->attrs;
    const nnt_shape *shape = nnt_input_shape(node, 0);
    outputs[0] = nnt_type_of_floats(*shape);
    for (size_t axis = 0; axis < shape->rank; axis++)
        outputs[0].shape.dims[axis] = shape->dims[attrs->axes[axis]];
    return 1;
}

static void permute_run(const nnt_call *call)
{
    const nnt_permute_attrs *attrs = call->attrs;
    copy_in_order(call, attrs->axes);
}

static void permute_build_grad(const nnt_grad *grad)
{
    const nnt_permute_attrs *attrs = grad->attrs;
    nnt_permute_attrs inverse = {0};
    for (size_t axis = 0; axis < grad->x[0]->type.shape.rank; axis++)
        inverse.axes[attrs->axes[axis]] = axis;
    grad->dx[0] = NNT_EMIT(grad->graph, &nnt_op_permute, &inverse, grad->dy[0]);
}

const nnt_op_def nnt_op_permute = {
    .name = "permute",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_permute_attrs),
    .infer = permute_infer,
    .run = permute_run,
    .build_grad = permute_build_grad,
};

static int channel_shuffle_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    size_t groups = *(const size_t *)node->attrs;
    size_t channels = nnt_input_shape(node, 0)->dims[1];
    if (channels % groups)
        return nnt_fail(err, -EINVAL, "%zu channels do not split into %zu equal groups", channels,
                        groups);
    return nnt_infer_like_input(node, outputs, err);
}

/* The channels are a matrix with a row for each group, which is transposed. */
static void channel_shuffle_run(const nnt_call *call)
{
    const nnt_type *type = &call->node->inputs[0]->type;
    size_t groups = *(const size_t *)call->attrs;
    size_t channels = type->shape.dims[1];
    size_t strides[NNT_MAX_RANK];
    nnt_type_strides(type, strides);
    size_t block = channels * strides[1];

    strided_copy copy = {.call = call, .dims = {1}};
    add_axis(&copy, nnt_shape_count(&type->shape) / block, block);
    add_axis(&copy, channels / groups, strides[1]);
    add_axis(&copy, groups, block / groups);
    add_axis(&copy, strides[1], 1);
    run_copy(&copy);
}

static void channel_shuffle_build_grad(const nnt_grad *grad)
{
    size_t per_group = grad->x[0]->type.shape.dims[1] / *(const size_t *)grad->attrs;
    grad->dx[0] = NNT_EMIT(grad->graph, &nnt_op_channel_shuffle, &per_group, grad->dy[0]);
}

const nnt_op_def nnt_op_channel_shuffle = {
    .name = "channel_shuffle",
    .n_inputs = 1,
    .attrs_bytes = sizeof(size_t),
    .infer = channel_shuffle_infer,
    .layout = nnt_layout_shared,
    .run = channel_shuffle_run,
    .build_grad = channel_shuffle_build_grad,
};

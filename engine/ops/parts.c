/* Concatenation and slicing, each the gradient of the other. In any layout, a range along an axis
 * is a set of equal runs in memory, one for each position on the slower axes. */
#include "engine/ops/parts.h"

#include <string.h>

#include "base/checked.h"
#include "engine/ops/arithmetic.h"

typedef struct {
    size_t count;
    size_t run_length;
    const float *from;
    size_t from_stride;
    float *to;
    size_t to_stride;
} run_copy;

static void copy_span(void *context, size_t task, size_t thread)
{
    (void)thread;
    const run_copy *copy = context;
    size_t first = task * NNT_SPAN_ELEMENTS;
    size_t left = nnt_min(NNT_SPAN_ELEMENTS, copy->count - first);
    size_t offset = first % copy->run_length;
    for (size_t run = first / copy->run_length; left; run++) {
        size_t length = nnt_min(left, copy->run_length - offset);
        memcpy(copy->to + run * copy->to_stride + offset,
               copy->from + run * copy->from_stride + offset, length * sizeof(float));
        left -= length;
        offset = 0;
    }
}

static void copy_runs(const nnt_call *call, run_copy copy)
{
    nnt_pool_run(call->workers.pool, nnt_div_up(copy.count, NNT_SPAN_ELEMENTS), copy_span, &copy);
}

/* The elements in memory that the whole of `axis` spans. */
static size_t run_length(const nnt_tensor *tensor, size_t axis)
{
    size_t strides[NNT_MAX_RANK];
    nnt_type_strides(&tensor->type, strides);
    return strides[axis] * tensor->type.shape.dims[axis];
}

static int concat_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    size_t axis = *(const size_t *)node->attrs;
    const nnt_shape *first = nnt_input_shape(node, 0);
    size_t total = 0;
    for (size_t i = 0; i < node->n_inputs; i++) {
        nnt_shape other = *nnt_input_shape(node, i);
        if (!nnt_checked_add(total, other.dims[axis], &total))
            total = SIZE_MAX;
        other.dims[axis] = first->dims[axis];
        if (!nnt_shape_equal(first, &other))
            return nnt_fail(err, -EINVAL,
                            "its inputs may differ only along axis %zu, but have the shapes %s "
                            "and %s",
                            axis, NNT_SHAPE_TEXT(*first),
                            NNT_SHAPE_TEXT(*nnt_input_shape(node, i)));
    }
    outputs[0] = node->inputs[0]->type;
    outputs[0].shape.dims[axis] = total;
    return 1;
}

static void concat_run(const nnt_call *call)
{
    size_t axis = *(const size_t *)call->attrs;
    size_t whole = run_length(call->node->outputs[0], axis);
    float *to = nnt_out(call, 0);
    for (size_t i = 0; i < call->node->n_inputs; i++) {
        size_t part = run_length(call->node->inputs[i], axis);
        size_t count = nnt_input_count(call->node, i);
        copy_runs(call, (run_copy){count, part, nnt_in(call, i), part, to, whole});
        to += part;
    }
}

static void concat_build_grad(const nnt_grad *grad)
{
    size_t axis = *(const size_t *)grad->attrs;
    size_t start = 0;
    for (size_t i = 0; i < grad->n_inputs; i++) {
        size_t length = grad->x[i]->type.shape.dims[axis];
        if (grad->wanted[i])
            grad->dx[i] = nnt_emit_slice(grad->graph, grad->dy[0], axis, start, length);
        start += length;
    }
}

const nnt_op_def nnt_op_concat = {
    .name = "concat",
    .attrs_bytes = sizeof(size_t),
    .flags = NNT_OP_VARIADIC,
    .infer = concat_infer,
    .layout = nnt_layout_shared,
    .run = concat_run,
    .build_grad = concat_build_grad,
};

nnt_tensor *nnt_emit_concat(nnt_graph *graph, nnt_tensor *const *parts, size_t count, size_t axis)
{
    return count == 1 ? parts[0] : nnt_graph_emit(graph, &nnt_op_concat, &axis, parts, count);
}

static int slice_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    const nnt_slice_attrs *attrs = node->attrs;
    size_t whole = nnt_input_shape(node, 0)->dims[attrs->axis];
    for (size_t i = 0; i < attrs->count; i++) {
        size_t start = attrs->starts[i];
        size_t length = attrs->lengths[i];
        if (length == 0 || start >= whole || length > whole - start)
            return nnt_fail(err, -EINVAL,
                            "cannot take %zu elements after the first %zu of axis %zu, which "
                            "has %zu",
                            length, start, attrs->axis, whole);
        outputs[i] = node->inputs[0]->type;
        outputs[i].shape.dims[attrs->axis] = length;
    }
    return (int)attrs->count;
}

static void slice_run(const nnt_call *call)
{
    const nnt_slice_attrs *attrs = call->attrs;
    size_t whole = run_length(call->node->inputs[0], attrs->axis);
    size_t stride = whole / nnt_input_shape(call->node, 0)->dims[attrs->axis];
    for (size_t i = 0; i < attrs->count; i++) {
        size_t part = stride * attrs->lengths[i];
        size_t count = nnt_tensor_count(call->node->outputs[i]);
        const float *from = nnt_in(call, 0) + stride * attrs->starts[i];
        copy_runs(call, (run_copy){count, part, from, whole, nnt_out(call, i), part});
    }
}

static nnt_tensor *zeros_along(const nnt_grad *grad, size_t axis, size_t length)
{
    nnt_type type = grad->x[0]->type;
    type.shape.dims[axis] = length;
    return nnt_emit_fill(grad->graph, &type, 0);
}

static void slice_build_grad(const nnt_grad *grad)
{
    const nnt_slice_attrs *attrs = grad->attrs;
    nnt_tensor *parts[2 * NNT_MAX_NODE_OUTPUTS + 1] = {0};
    size_t count = 0;
    size_t covered = 0;
    for (size_t i = 0; i < attrs->count; i++) {
        if (!grad->dy[i])
            continue;
        if (covered < attrs->starts[i])
            parts[count++] = zeros_along(grad, attrs->axis, attrs->starts[i] - covered);
        parts[count++] = grad->dy[i];
        covered = attrs->starts[i] + attrs->lengths[i];
    }
    size_t whole = grad->x[0]->type.shape.dims[attrs->axis];
    if (covered < whole)
        parts[count++] = zeros_along(grad, attrs->axis, whole - covered);
    grad->dx[0] = nnt_emit_concat(grad->graph, parts, count, attrs->axis);
}

const nnt_op_def nnt_op_slice = {
    .name = "slice",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_slice_attrs),
    .infer = slice_infer,
    .layout = nnt_layout_shared,
    .run = slice_run,
    .build_grad = slice_build_grad,
};

nnt_tensor *nnt_emit_slice(nnt_graph *graph, nnt_tensor *x, size_t axis, size_t start,
                           size_t length)
{
    if (start == 0 && length == x->type.shape.dims[axis])
        return x;
    nnt_slice_attrs attrs = {axis, 1, {start}, {length}};
    return NNT_EMIT(graph, &nnt_op_slice, &attrs, x);
}

/* A node has few outputs, so many parts come from a tree of nodes. */
static void split_in_groups(nnt_graph *graph, nnt_tensor *x, size_t axis, size_t count,
                            size_t length, nnt_tensor **parts)
{
    if (count == 1) {
        parts[0] = x;
        return;
    }
    size_t per_group = nnt_div_up(count, NNT_MAX_NODE_OUTPUTS);
    nnt_slice_attrs attrs = {.axis = axis, .count = nnt_div_up(count, per_group)};
    for (size_t i = 0; i < attrs.count; i++) {
        attrs.starts[i] = i * per_group * length;
        attrs.lengths[i] = nnt_min(per_group, count - i * per_group) * length;
    }
    nnt_tensor *first = NNT_EMIT(graph, &nnt_op_slice, &attrs, x);
    for (size_t i = 0; i < attrs.count; i++)
        split_in_groups(graph, nnt_tensor_sibling(first, i), axis,
                        nnt_min(per_group, count - i * per_group), length, parts + i * per_group);
}

void nnt_emit_split(nnt_graph *graph, nnt_tensor *x, size_t axis, size_t count, nnt_tensor **parts)
{
    size_t whole = x->type.shape.dims[axis];
    if (whole % count)
        x = nnt_graph_fail(graph,
                           "axis %zu has length %zu, which does not split into %zu equal "
                           "parts",
                           axis, whole, count);
    split_in_groups(graph, x, axis, count, whole / count, parts);
}

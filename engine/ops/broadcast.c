/* Repeating and summing along axes, each the gradient of the other. */
#include "engine/ops/broadcast.h"

#include <string.h>

#include "base/checked.h"
#include "engine/ops/movement.h"

enum {
    SUM_CHUNK = 1024,       /* Added in float32 before the total goes on in double. */
    LEAST_TASK_COLUMNS = 64 /* So that a task that adds rows has whole vectors to work on. */
};

/* Axes in memory, fastest first. */
typedef struct {
    size_t rank;
    size_t dims[NNT_MAX_RANK];
    size_t strides[NNT_MAX_RANK];
} walk;

/* Adds a slower axis, merging it with the last where the strides allow. */
static void walk_add(walk *w, size_t length, size_t stride)
{
    if (length == 1)
        return;
    if (w->rank && stride == w->strides[w->rank - 1] * w->dims[w->rank - 1]) {
        w->dims[w->rank - 1] *= length;
        return;
    }
    w->dims[w->rank] = length;
    w->strides[w->rank++] = stride;
}

/* Where element `index` of the walk lies. */
static size_t walk_offset(const walk *w, size_t index)
{
    size_t offset = 0;
    for (size_t axis = 0; axis < w->rank && index; axis++) {
        offset += index % w->dims[axis] * w->strides[axis];
        index /= w->dims[axis];
    }
    return offset;
}

/* Steps `position` to the next run along the fastest axis, and returns the new offset. */
static size_t walk_next_run(const walk *w, size_t *position, size_t offset)
{
    for (size_t axis = 1; axis < w->rank; axis++) {
        if (++position[axis] < w->dims[axis])
            return offset + w->strides[axis];
        offset -= (w->dims[axis] - 1) * w->strides[axis];
        position[axis] = 0;
    }
    return offset;
}

/* Visits the small tensor once for each element of the large one. */
static walk repeating_walk(const nnt_type *large, const nnt_shape *small)
{
    const size_t *axes = nnt_layout_axes(large->layout);
    walk w = {.dims = {1}};
    size_t stride = 1;
    for (size_t i = small->rank; i-- > 0;) {
        walk_add(&w, large->shape.dims[axes[i]], small->dims[axes[i]] == 1 ? 0 : stride);
        stride *= small->dims[axes[i]];
    }
    return w;
}

/* Writes `count` elements of the walk over `x`, from `first`. */
static void copy_walk(walk w, const float *x, size_t first, size_t count, float *y)
{
    size_t position[NNT_MAX_RANK] = {0};
    size_t rest = first;
    for (size_t axis = 0; axis < w.rank; axis++) {
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): strides may be 0, but lengths never are.
        position[axis] = rest % w.dims[axis];
        rest /= w.dims[axis];
    }
    size_t skipped = position[0];
    size_t offset = walk_offset(&w, first - skipped);
    while (count) {
        size_t length = nnt_min(count, w.dims[0] - skipped);
        if (w.strides[0]) {
            memcpy(y, x + offset + skipped, length * sizeof *y);
        } else {
            float value = x[offset];
            for (size_t i = 0; i < length; i++)
                y[i] = value;
        }
        y += length;
        count -= length;
        skipped = 0;
        offset = walk_next_run(&w, position, offset);
    }
}

const float *nnt_broadcast_view(const nnt_type *large, const nnt_shape *x_shape, const float *x,
                                size_t first, size_t count, float *room)
{
    if (nnt_shape_equal(x_shape, &large->shape))
        return x + first;
    walk w = repeating_walk(large, x_shape);
    if (w.strides[0] && first % w.dims[0] + count <= w.dims[0])
        return x + walk_offset(&w, first);
    copy_walk(w, x, first, count, room);
    return room;
}

bool nnt_shape_broadcast(const nnt_shape *a, const nnt_shape *b, nnt_shape *out)
{
    nnt_shape both = *a;
    if (a->rank != b->rank)
        return false;
    for (size_t axis = 0; axis < a->rank; axis++) {
        if (a->dims[axis] == 1)
            both.dims[axis] = b->dims[axis];
        else if (b->dims[axis] != 1 && b->dims[axis] != a->dims[axis])
            return false;
    }
    *out = both;
    return true;
}

static int broadcast_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    const nnt_broadcast_attrs *attrs = node->attrs;
    bool expands = node->op == &nnt_op_expand;
    const nnt_shape *small = expands ? nnt_input_shape(node, 0) : &attrs->shape;
    const nnt_shape *large = expands ? &attrs->shape : nnt_input_shape(node, 0);
    nnt_shape both;
    if (!nnt_shape_broadcast(small, large, &both) || !nnt_shape_equal(&both, large))
        return nnt_fail(err, -EINVAL, "the shape %s does not broadcast to %s",
                        NNT_SHAPE_TEXT(*small), NNT_SHAPE_TEXT(*large));
    outputs[0] = node->inputs[0]->type;
    outputs[0].shape = attrs->shape;
    return 1;
}

static void broadcast_build_grad(const nnt_grad *grad, const nnt_op_def *inverse)
{
    const nnt_broadcast_attrs *attrs = grad->attrs;
    nnt_broadcast_attrs back = {grad->x[0]->type.shape, attrs->scale};
    grad->dx[0] = NNT_EMIT(grad->graph, inverse, &back, grad->dy[0]);
}

static void scale_output(const nnt_call *call, size_t first, size_t count)
{
    const nnt_broadcast_attrs *attrs = call->attrs;
    float *y = nnt_out(call, 0) + first;
    if (attrs->scale != 1)
        call->kernels->span->affine(count, attrs->scale, 0, y, y);
}

static void expand_span(const nnt_call *call, size_t first, size_t count)
{
    walk w = repeating_walk(&call->node->outputs[0]->type, nnt_input_shape(call->node, 0));
    copy_walk(w, nnt_in(call, 0), first, count, nnt_out(call, 0) + first);
    scale_output(call, first, count);
}

static void expand_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_tensor_count(call->node->outputs[0]), expand_span);
}

static void expand_build_grad(const nnt_grad *grad)
{
    broadcast_build_grad(grad, &nnt_op_reduce);
}

const nnt_op_def nnt_op_expand = {
    .name = "expand",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_broadcast_attrs),
    .infer = broadcast_infer,
    .layout = nnt_layout_shared,
    .run = expand_run,
    .build_grad = expand_build_grad,
};

/* The input's axes in two sets. */
typedef struct {
    walk kept;
    walk summed;
    size_t results;
    size_t terms; /* Of each result. */
} reduction;

static reduction reduction_of(const nnt_node *node)
{
    const nnt_type *type = &node->inputs[0]->type;
    const nnt_shape *result = &node->outputs[0]->type.shape;
    const size_t *axes = nnt_layout_axes(type->layout);
    reduction r = {.kept.dims = {1}, .summed.dims = {1}, .results = nnt_shape_count(result)};
    size_t stride = 1;
    for (size_t i = result->rank; i-- > 0;) {
        size_t length = type->shape.dims[axes[i]];
        walk_add(result->dims[axes[i]] == 1 ? &r.summed : &r.kept, length, stride);
        stride *= length;
    }
    r.terms = stride / r.results;
    return r;
}

/* Whether the input is a matrix whose columns are summed, for which there is a kernel. */
static bool sums_columns(const reduction *r)
{
    return r->kept.rank == 1 && r->kept.strides[0] == 1;
}

static double sum_run(const nnt_call *call, size_t count, const float *x)
{
    double total = 0;
    for (size_t i = 0; i < count; i += SUM_CHUNK)
        total += call->kernels->span->sum(nnt_min(SUM_CHUNK, count - i), x + i);
    return total;
}

/* For a fastest axis that is summed: each result is the total of some runs. */
static void sum_runs(const nnt_call *call, size_t first, size_t count)
{
    reduction r = reduction_of(call->node);
    size_t length = r.summed.dims[0];
    for (size_t result = first; result < first + count; result++) {
        const float *x = nnt_in(call, 0) + walk_offset(&r.kept, result);
        double total = 0;
        for (size_t term = 0; term < r.terms; term += length)
            total += sum_run(call, length, x + walk_offset(&r.summed, term));
        nnt_out(call, 0)[result] = (float)total;
    }
    scale_output(call, first, count);
}

/* For a fastest axis that is kept: each run of results is the sum of some rows. */
static void add_rows(const nnt_call *call, size_t first, size_t count)
{
    reduction r = reduction_of(call->node);
    for (size_t result = first; result < first + count;) {
        size_t length = nnt_min(first + count - result, r.kept.dims[0] - result % r.kept.dims[0]);
        const float *x = nnt_in(call, 0) + walk_offset(&r.kept, result);
        float *y = nnt_out(call, 0) + result;
        memcpy(y, x, length * sizeof *y);
        for (size_t term = 1; term < r.terms; term++)
            call->kernels->span->add(length, y, x + walk_offset(&r.summed, term), y);
        result += length;
    }
    scale_output(call, first, count);
}

static double sum_span(const nnt_call *call, size_t first, size_t count)
{
    return sum_run(call, count, nnt_in(call, 0) + first);
}

static size_t reduce_scratch(const nnt_node *node, const nnt_target *target)
{
    reduction r = reduction_of(node);
    if (r.results == 1)
        return nnt_scratch_for_sum(node, target);
    if (!sums_columns(&r))
        return 0;
    return target->kernels->channel->scratch(r.terms, r.results, target->threads);
}

static void reduce_run(const nnt_call *call)
{
    reduction r = reduction_of(call->node);
    if (r.results == 1) {
        *nnt_out(call, 0) = (float)nnt_call_sum(call, sum_span);
        scale_output(call, 0, 1);
    } else if (sums_columns(&r)) {
        call->kernels->channel->sum(&call->workers, r.terms, r.results, nnt_in(call, 0),
                                    nnt_out(call, 0));
        nnt_call_spans(call, r.results, scale_output);
    } else if (r.summed.strides[0] == 1) {
        nnt_call_rows(call, r.results, r.terms, sum_runs);
    } else {
        size_t cost = nnt_min(r.terms, NNT_SPAN_ELEMENTS / LEAST_TASK_COLUMNS);
        nnt_call_rows(call, r.results, cost, add_rows);
    }
}

static void reduce_build_grad(const nnt_grad *grad)
{
    broadcast_build_grad(grad, &nnt_op_expand);
}

const nnt_op_def nnt_op_reduce = {
    .name = "reduce",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_broadcast_attrs),
    .infer = broadcast_infer,
    .layout = nnt_layout_shared,
    .scratch = reduce_scratch,
    .run = reduce_run,
    .build_grad = reduce_build_grad,
};

nnt_tensor *nnt_emit_rank(nnt_graph *graph, nnt_tensor *x, size_t rank)
{
    nnt_shape shape = x->type.shape;
    while (shape.rank < rank)
        shape = nnt_shape_of_batch(&shape, 1);
    return nnt_emit_reshape(graph, x, shape);
}

static nnt_tensor *emit_unless_equal(nnt_graph *graph, const nnt_op_def *op, nnt_tensor *x,
                                     nnt_broadcast_attrs attrs)
{
    return nnt_shape_equal(&x->type.shape, &attrs.shape) ? x : NNT_EMIT(graph, op, &attrs, x);
}

nnt_tensor *nnt_emit_expand(nnt_graph *graph, nnt_tensor *x, nnt_shape shape)
{
    x = nnt_emit_rank(graph, x, shape.rank);
    return emit_unless_equal(graph, &nnt_op_expand, x, (nnt_broadcast_attrs){shape, 1});
}

nnt_tensor *nnt_emit_sum(nnt_graph *graph, nnt_tensor *x, nnt_shape shape)
{
    return emit_unless_equal(graph, &nnt_op_reduce, x, (nnt_broadcast_attrs){shape, 1});
}

nnt_tensor *nnt_emit_mean(nnt_graph *graph, nnt_tensor *x, nnt_shape shape)
{
    float scale = (float)((double)nnt_shape_count(&shape) / (double)nnt_tensor_count(x));
    return emit_unless_equal(graph, &nnt_op_reduce, x, (nnt_broadcast_attrs){shape, scale});
}

nnt_shape nnt_shape_with_rank(nnt_shape shape, size_t rank)
{
    while (shape.rank < rank)
        shape = nnt_shape_of_batch(&shape, 1);
    return shape;
}

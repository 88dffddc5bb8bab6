/* Grouped convolution in its three directions. With one channel to a group it has kernels of its
 * own. Otherwise a group is copied out to scratch and is a plain convolution.
 *
 * Each thread takes a share of the groups, and goes through them for a few images at a time. So the
 * copies stay in its cache. Narrow groups are copied in bundles that use up whole cache lines.
 * Groups too few to share evenly are done by all threads instead, for the whole batch. */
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

enum {
    /* Enough for copying and packing the filter again to cost little. */
    PIXELS_AT_ONCE = 1024,
    /* With this many groups to a thread, one more or less hardly matters. */
    MANY_GROUPS = 4,
    /* Narrow groups are bundled up to this many channels. */
    BUNDLE_FLOATS = 32,
    /* A longer row is worth a call to memcpy. */
    SHORT_ROW_FLOATS = 32,
};

static bool is_depthwise(const nnt_grouped_conv_attrs *attrs)
{
    return attrs->groups == attrs->window.in_c && attrs->groups == attrs->window.out_c;
}

static nnt_window group_window(const nnt_grouped_conv_attrs *attrs, size_t images)
{
    nnt_window window = attrs->window;
    window.batch = images;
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
    size_t rows;    /* Of one image, or of the whole filter. */
    size_t columns; /* Of one group. */
    bool is_filter;
    size_t offset_bytes; /* Of a bundle's copies, in a share's scratch. */
    size_t step;         /* Floats from one group's copy to the next. */
} group_slice;

typedef struct {
    size_t shares, images_at_once, groups_at_once;
    group_slice slices[OPERANDS];
    size_t kernel_offset_bytes, share_bytes;
    const nnt_call *call;
} group_plan;

static size_t kernel_scratch(const nnt_node *node, const nnt_target *target, size_t images)
{
    nnt_window window = group_window(node->attrs, images);
    return target->kernels->conv->scratch(&window, pass_of(node), target->threads);
}

static group_plan plan_groups(const nnt_node *node, nnt_target target)
{
    const nnt_grouped_conv_attrs *attrs = node->attrs;
    const nnt_window *w = &attrs->window;
    group_plan plan = {.shares = 1, .images_at_once = w->batch, .groups_at_once = 1};
    if (attrs->groups % target.threads == 0 || attrs->groups >= MANY_GROUPS * target.threads) {
        plan.shares = target.threads;
        plan.images_at_once = nnt_min(w->batch, nnt_div_up(PIXELS_AT_ONCE, w->out_h * w->out_w));
        size_t widest = nnt_max(w->in_c, w->out_c) / attrs->groups;
        plan.groups_at_once =
            nnt_min(nnt_div_up(BUNDLE_FLOATS, widest), nnt_div_up(attrs->groups, plan.shares));
        target.threads = 1;
    }

    size_t filter = pass_of(node) == NNT_CONV_GRAD_FILTER ? RESULT : SECOND;
    for (size_t i = 0; i < OPERANDS; i++) {
        const nnt_tensor *tensor = i == RESULT ? node->outputs[0] : node->inputs[i];
        size_t channels = nnt_tensor_channels(tensor);
        size_t rows = nnt_tensor_count(tensor) / channels / (i == filter ? 1 : w->batch);
        size_t columns = channels / attrs->groups;
        size_t floats = (i == filter ? 1 : plan.images_at_once) * rows * columns;
        /* An odd number of cache lines, so that the copies fall in different sets. */
        size_t step = nnt_round_up(floats, 32) + 16;
        plan.slices[i] = (group_slice){rows, columns, i == filter, plan.kernel_offset_bytes, step};
        plan.kernel_offset_bytes += plan.groups_at_once * step * sizeof(float);
    }
    size_t last_images = (w->batch - 1) % plan.images_at_once + 1;
    size_t kernel_bytes = nnt_max(kernel_scratch(node, &target, plan.images_at_once),
                                  kernel_scratch(node, &target, last_images));
    plan.share_bytes = plan.kernel_offset_bytes + nnt_round_up(kernel_bytes, 64);
    return plan;
}

static size_t grouped_scratch(const nnt_node *node, const nnt_target *target)
{
    const nnt_grouped_conv_attrs *attrs = node->attrs;
    if (is_depthwise(attrs))
        return target->kernels->depthwise->scratch(&attrs->window, pass_of(node), target->threads);
    group_plan plan = plan_groups(node, *target);
    return plan.shares * plan.share_bytes;
}

/* One plain or depthwise convolution. */
typedef struct {
    const nnt_conv_kernels *kernels;
    nnt_workers workers;
    nnt_window window;
    float *operands[OPERANDS];
    size_t group;
} convolution;

static void convolve(const nnt_call *call, const convolution *c)
{
    float *const *data = c->operands;
    nnt_conv_pass pass = pass_of(call->node);
    if (pass == NNT_CONV_GRAD_INPUT) {
        c->kernels->grad_input(&c->workers, &c->window, data[FIRST], data[SECOND], data[RESULT]);
    } else if (pass == NNT_CONV_GRAD_FILTER) {
        c->kernels->grad_filter(&c->workers, &c->window, data[FIRST], data[SECOND], data[RESULT]);
    } else {
        const float *bias = call->in[2] ? nnt_in(call, 2) + c->group * c->window.out_c : NULL;
        c->kernels->forward(&c->workers, &c->window, data[FIRST], data[SECOND], bias,
                            call->node->relu, data[RESULT]);
    }
}

/* The groups and images that are in scratch together. */
typedef struct {
    size_t first_group, groups;
    size_t first_image, images;
    nnt_pool *pool;
    char *scratch;
} group_bundle;

typedef struct {
    float *data;
    size_t row_step, group_step;
} group_view;

typedef struct {
    size_t rows, groups, columns;
    group_view from, to;
    nnt_binary_kernel *add; /* NULL to overwrite. */
} slice_copy;

static size_t rows_per_task(const slice_copy *copy)
{
    return nnt_div_up(NNT_SPAN_ELEMENTS, copy->groups * copy->columns);
}

static void copy_row(const float *from, size_t count, float *to)
{
    if (count > SHORT_ROW_FLOATS) {
        memcpy(to, from, count * sizeof *to);
        return;
    }
    size_t done = 0;
    for (; done + 4 <= count; done += 4)
        memcpy(to + done, from + done, 4 * sizeof *to);
    if (count & 2)
        memcpy(to + done, from + done, 2 * sizeof *to);
    if (count & 1)
        to[count - 1] = from[count - 1];
}

static inline void copy_groups(slice_copy copy, size_t first, size_t end, size_t columns)
{
    for (size_t row = first; row < end; row++) {
        const float *from = copy.from.data + row * copy.from.row_step;
        float *to = copy.to.data + row * copy.to.row_step;
        for (size_t group = 0; group < copy.groups; group++) {
            float *own = to + group * copy.to.group_step;
            if (copy.add)
                copy.add(columns, own, from + group * copy.from.group_step, own);
            else
                copy_row(from + group * copy.from.group_step, columns, own);
        }
    }
}

static void copy_rows(void *context, size_t task, size_t thread)
{
    (void)thread;
    const slice_copy *copy = context;
    size_t first = task * rows_per_task(copy);
    size_t end = nnt_min(first + rows_per_task(copy), copy->rows);
    /* The commonest narrow group is a single move when its width is a constant. */
    if (copy->columns == 4)
        copy_groups(*copy, first, end, 4);
    else
        copy_groups(*copy, first, end, copy->columns);
}

static float *copy_of(const group_slice *slice, const group_bundle *bundle, size_t group)
{
    float *copies = (void *)(bundle->scratch + slice->offset_bytes);
    return copies + group * slice->step;
}

/* Copies a bundle's slices of an input to scratch, or those of the result from there. */
static void copy_slices(const group_plan *plan, const group_bundle *bundle, size_t operand)
{
    const nnt_call *call = plan->call;
    const nnt_grouped_conv_attrs *attrs = call->attrs;
    const group_slice *slice = &plan->slices[operand];
    size_t row_step = slice->columns * attrs->groups;
    size_t first_row = slice->is_filter ? 0 : bundle->first_image * slice->rows;
    float *whole = operand == RESULT ? nnt_out(call, 0) : nnt_in(call, operand);
    group_view tensor = {whole + first_row * row_step + bundle->first_group * slice->columns,
                         row_step, slice->columns};
    group_view copies = {copy_of(slice, bundle, 0), slice->columns, slice->step};

    bool adds = operand == RESULT && slice->is_filter && bundle->first_image > 0;
    slice_copy copy = {
        .rows = slice->rows * (slice->is_filter ? 1 : bundle->images),
        .groups = bundle->groups,
        .columns = slice->columns,
        .from = operand == RESULT ? copies : tensor,
        .to = operand == RESULT ? tensor : copies,
        .add = adds ? call->kernels->span->add : NULL,
    };
    nnt_pool_run(bundle->pool, nnt_div_up(copy.rows, rows_per_task(&copy)), copy_rows, &copy);
}

static void convolve_bundle(const group_plan *plan, const group_bundle *bundle)
{
    convolution c = {
        .kernels = plan->call->kernels->conv,
        .workers = {bundle->pool, bundle->scratch + plan->kernel_offset_bytes},
        .window = group_window(plan->call->attrs, bundle->images),
    };
    copy_slices(plan, bundle, FIRST);
    copy_slices(plan, bundle, SECOND);
    for (size_t group = 0; group < bundle->groups; group++) {
        c.group = bundle->first_group + group;
        for (size_t i = 0; i < OPERANDS; i++)
            c.operands[i] = copy_of(&plan->slices[i], bundle, group);
        convolve(plan->call, &c);
    }
    copy_slices(plan, bundle, RESULT);
}

static void convolve_share(const group_plan *plan, size_t share, nnt_pool *pool)
{
    const nnt_grouped_conv_attrs *attrs = plan->call->attrs;
    size_t batch = attrs->window.batch;
    size_t first = attrs->groups * share / plan->shares;
    size_t end = attrs->groups * (share + 1) / plan->shares;
    for (size_t image = 0; image < batch; image += plan->images_at_once) {
        for (size_t group = first; group < end; group += plan->groups_at_once) {
            group_bundle bundle = {
                .first_group = group,
                .groups = nnt_min(plan->groups_at_once, end - group),
                .first_image = image,
                .images = nnt_min(plan->images_at_once, batch - image),
                .pool = pool,
                .scratch = (char *)plan->call->workers.scratch + share * plan->share_bytes,
            };
            convolve_bundle(plan, &bundle);
        }
    }
}

static void share_task(void *context, size_t task, size_t thread)
{
    (void)thread;
    convolve_share(context, task, NULL);
}

static void grouped_run(const nnt_call *call)
{
    const nnt_grouped_conv_attrs *attrs = call->attrs;
    nnt_pool *pool = call->workers.pool;
    if (is_depthwise(attrs)) {
        convolution whole = {call->kernels->depthwise, call->workers, attrs->window,
                             .operands = {call->in[FIRST], call->in[SECOND], call->out[0]}};
        convolve(call, &whole);
        return;
    }
    nnt_target target = {.kernels = call->kernels, .threads = nnt_pool_threads(pool)};
    group_plan plan = plan_groups(call->node, target);
    plan.call = call;
    if (plan.shares > 1)
        nnt_pool_run(pool, plan.shares, share_task, &plan);
    else
        convolve_share(&plan, 0, pool);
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

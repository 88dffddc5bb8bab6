/* Pooling and its gradients. */
#include "engine/ops/pooling.h"

static bool windows_touch_image(size_t size, size_t outputs, size_t kernel, size_t stride,
                                size_t before)
{
    return before < kernel && (outputs - 1) * stride < size + before;
}

static int pool_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    const nnt_window *w = node->attrs;
    if (!windows_touch_image(w->in_h, w->out_h, w->kernel_h, w->stride_h, w->pad_top) ||
        !windows_touch_image(w->in_w, w->out_w, w->kernel_w, w->stride_w, w->pad_left))
        return nnt_fail(err, -EINVAL, "padding must be smaller than the %zux%zu window",
                        w->kernel_h, w->kernel_w);
    if ((uint64_t)w->kernel_h * w->kernel_w > NNT_MAX_ELEMENTS)
        return nnt_fail(err, -EINVAL, "a %zux%zu window is too large", w->kernel_h, w->kernel_w);
    return nnt_infer_window_output(node, outputs, err);
}

static int max_pool_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    const nnt_window *window = node->attrs;
    NNT_TRY(pool_infer(node, outputs, err));
    bool small = window->kernel_h * window->kernel_w <= NNT_POOL_BYTE_INDEX_LIMIT;
    outputs[1] = outputs[0];
    outputs[1].dtype = small ? NNT_UINT8 : NNT_INT32;
    return 2;
}

static void max_pool_run(const nnt_call *call)
{
    call->kernels->pooling->max(call->workers.pool, call->attrs, call->in[0], call->out[0],
                                call->out[1]);
}

static void max_pool_build_grad(const nnt_grad *grad)
{
    grad->dx[0] =
        NNT_EMIT(grad->graph, &nnt_op_max_pool_grad, grad->attrs, grad->dy[0], grad->y[1]);
}

const nnt_op_def nnt_op_max_pool = {
    .name = "max_pool",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_window),
    .infer = max_pool_infer,
    .layout = nnt_layout_image,
    .run = max_pool_run,
    .build_grad = max_pool_build_grad,
    .optional_outputs = 1,
};

static void max_pool_grad_run(const nnt_call *call)
{
    call->kernels->pooling->max_grad(call->workers.pool, call->attrs, call->in[0], call->in[1],
                                     call->out[0]);
}

const nnt_op_def nnt_op_max_pool_grad = {
    .name = "max_pool_grad",
    .n_inputs = 2,
    .attrs_bytes = sizeof(nnt_window),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_window_input,
    .run = max_pool_grad_run,
};

static void average_pool_run(const nnt_call *call)
{
    call->kernels->pooling->average(call->workers.pool, call->attrs, call->in[0], call->out[0]);
}

static void average_pool_build_grad(const nnt_grad *grad)
{
    grad->dx[0] = NNT_EMIT(grad->graph, &nnt_op_average_pool_grad, grad->attrs, grad->dy[0]);
}

const nnt_op_def nnt_op_average_pool = {
    .name = "average_pool",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_window),
    .infer = pool_infer,
    .layout = nnt_layout_image,
    .run = average_pool_run,
    .build_grad = average_pool_build_grad,
};

static void average_pool_grad_run(const nnt_call *call)
{
    call->kernels->pooling->average_grad(call->workers.pool, call->attrs, call->in[0],
                                         call->out[0]);
}

const nnt_op_def nnt_op_average_pool_grad = {
    .name = "average_pool_grad",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_window),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_window_input,
    .run = average_pool_grad_run,
};

static void global_max_run(const nnt_call *call)
{
    call->kernels->pooling->max(call->workers.pool, call->attrs, call->in[0], call->out[0], NULL);
}

static void global_max_build_grad(const nnt_grad *grad)
{
    grad->dx[0] = NNT_EMIT(grad->graph, &nnt_op_global_max_pool_grad, grad->attrs, grad->dy[0],
                           grad->x[0], grad->y[0]);
}

const nnt_op_def nnt_op_global_max_pool = {
    .name = "global_max_pool",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_window),
    .infer = pool_infer,
    .layout = nnt_layout_image,
    .run = global_max_run,
    .build_grad = global_max_build_grad,
};

static size_t global_max_grad_scratch(const nnt_node *node, const nnt_target *target)
{
    const nnt_window *window = node->attrs;
    return target->threads * window->in_c * sizeof(float);
}

static void share_among_maxima(void *context, size_t sample, size_t thread)
{
    const nnt_call *call = context;
    const nnt_window *window = call->attrs;
    size_t channels = window->in_c;
    size_t count = window->in_h * window->in_w * channels;
    const float *dy = nnt_in(call, 0) + sample * channels;
    const float *x = nnt_in(call, 1) + sample * count;
    const float *y = nnt_in(call, 2) + sample * channels;
    float *dx = nnt_out(call, 0) + sample * count;
    float *ties = (float *)call->workers.scratch + thread * channels;

    for (size_t c = 0; c < channels; c++)
        ties[c] = 0;
    for (size_t pixel = 0; pixel < count; pixel += channels) {
        for (size_t c = 0; c < channels; c++)
            ties[c] += x[pixel + c] == y[c] ? 1.0F : 0.0F;
    }
    for (size_t pixel = 0; pixel < count; pixel += channels) {
        for (size_t c = 0; c < channels; c++)
            dx[pixel + c] = x[pixel + c] == y[c] ? dy[c] / ties[c] : 0;
    }
}

static void global_max_grad_run(const nnt_call *call)
{
    const nnt_window *window = call->attrs;
    nnt_pool_run(call->workers.pool, window->batch, share_among_maxima, (void *)call);
}

const nnt_op_def nnt_op_global_max_pool_grad = {
    .name = "global_max_pool_grad",
    .n_inputs = 3,
    .attrs_bytes = sizeof(nnt_window),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_window_input,
    .scratch = global_max_grad_scratch,
    .run = global_max_grad_run,
};

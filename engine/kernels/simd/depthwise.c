/* Depthwise convolution, with the vector along the channels.
 *
 * The forward pass and the input gradient are one loop: each pixel of the result sums a grid of
 * source pixels times taps, and along each axis both are evenly spaced. */
#include <string.h>

#include "engine/kernels/simd/groups.h"
#include "engine/kernels/simd/tasks.h"

enum {
    BLOCK_VECTORS = 4, /* Independent sums, which hide the latency of a multiply-add. */
    BLOCK_FLOATS = BLOCK_VECTORS * VEC_LANES,
    STRIP_COLUMNS = 64, /* Columns whose taps are found once for all the rows of a task. */
};

typedef struct {
    size_t inputs, outputs, taps, stride, dilation, padding;
} window_axis;

static window_axis vertical_axis(const nnt_window *w)
{
    return (window_axis){w->in_h, w->out_h, w->kernel_h, w->stride_h, w->dilation_h, w->pad_top};
}

static window_axis horizontal_axis(const nnt_window *w)
{
    return (window_axis){w->in_w, w->out_w, w->kernel_w, w->stride_w, w->dilation_w, w->pad_left};
}

/* The taps that reach one position along an axis. Offsets and steps count floats. */
typedef struct {
    size_t count;
    ptrdiff_t source, source_step;
    ptrdiff_t filter, filter_step;
} tap_run;

/* Finds the position in the other tensor that `tap` joins to `position`; false if there is none.
 * Padding before the image wraps around to a huge coordinate. */
static bool find_source(const window_axis *axis, bool backward, size_t position, size_t tap,
                        size_t *source)
{
    if (!backward) {
        *source = position * axis->stride + tap * axis->dilation - axis->padding;
        return *source < axis->inputs;
    }
    size_t start = position + axis->padding - tap * axis->dilation;
    *source = start / axis->stride;
    return start % axis->stride == 0 && *source < axis->outputs;
}

static tap_run find_taps(const window_axis *axis, bool backward, size_t position,
                         size_t source_floats, size_t filter_floats)
{
    tap_run run = {0};
    for (size_t tap = 0; tap < axis->taps; tap++) {
        size_t source;
        if (!find_source(axis, backward, position, tap, &source))
            continue;
        if (run.count == 0) {
            run.source = (ptrdiff_t)(source * source_floats);
            run.filter = (ptrdiff_t)(tap * filter_floats);
        } else if (run.count == 1) {
            run.source_step = (ptrdiff_t)(source * source_floats) - run.source;
            run.filter_step = (ptrdiff_t)(tap * filter_floats) - run.filter;
        }
        run.count++;
    }
    return run;
}

typedef struct {
    const nnt_window *window;
    bool backward, relu;
    size_t height, width; /* Of the result. */
    size_t source_height, source_width;
    const float *source, *filter, *bias;
    float *result;
    size_t tasks;
} gather_job;

/* Computes `vectors` vectors of `lanes` channels each, from channel `c` on. */
VEC_INLINE void gather_block(const gather_job *job, const tap_run *down, const tap_run *across,
                             size_t c, size_t vectors, size_t lanes, float *pixel)
{
    vec sums[BLOCK_VECTORS];
    VEC_UNROLL
    for (size_t v = 0; v < vectors; v++)
        sums[v] = job->bias ? vec_load_upto(job->bias + c + v * VEC_LANES, lanes) : vec_zero();

    for (ptrdiff_t i = 0; i < (ptrdiff_t)down->count; i++) {
        ptrdiff_t source = down->source + i * down->source_step + across->source;
        ptrdiff_t filter = down->filter + i * down->filter_step + across->filter;
        for (size_t j = 0; j < across->count; j++) {
            const float *values = job->source + source + c;
            const float *weights = job->filter + filter + c;
            VEC_UNROLL
            for (size_t v = 0; v < vectors; v++)
                sums[v] = vec_fma(vec_load_upto(values + v * VEC_LANES, lanes),
                                  vec_load_upto(weights + v * VEC_LANES, lanes), sums[v]);
            source += across->source_step;
            filter += across->filter_step;
        }
    }
    bool relu = job->relu;
    VEC_UNROLL
    for (size_t v = 0; v < vectors; v++)
        vec_store_upto(pixel + c + v * VEC_LANES, relu ? vec_relu(sums[v]) : sums[v], lanes);
}

static void gather_pixel(const gather_job *job, const tap_run *down, const tap_run *across,
                         float *pixel)
{
    size_t channels = job->window->in_c;
    size_t c = 0;
    for (; c + BLOCK_FLOATS <= channels; c += BLOCK_FLOATS)
        gather_block(job, down, across, c, BLOCK_VECTORS, VEC_LANES, pixel);
    VEC_FOR_EACH(at, lanes, channels - c, gather_block(job, down, across, c + at, 1, lanes, pixel));
}

static void gather_strip(const gather_job *job, size_t task, size_t left, size_t columns)
{
    const nnt_window *w = job->window;
    window_axis horizontal = horizontal_axis(w);
    tap_run across[STRIP_COLUMNS];
    for (size_t i = 0; i < columns; i++)
        across[i] = find_taps(&horizontal, job->backward, left + i, w->in_c, w->in_c);

    window_axis vertical = vertical_axis(w);
    size_t row_floats = job->source_width * w->in_c;
    size_t rows = w->batch * job->height;
    size_t end = part_start(rows, job->tasks, task + 1);
    for (size_t row = part_start(rows, job->tasks, task); row < end; row++) {
        tap_run down = find_taps(&vertical, job->backward, row % job->height, row_floats,
                                 w->kernel_w * w->in_c);
        down.source += (ptrdiff_t)(row / job->height * job->source_height * row_floats);
        float *pixels = job->result + (row * job->width + left) * w->in_c;
        for (size_t i = 0; i < columns; i++)
            gather_pixel(job, &down, &across[i], pixels + i * w->in_c);
    }
}

static void gather_task(void *context, size_t task, size_t thread)
{
    (void)thread;
    const gather_job *job = context;
    for (size_t left = 0; left < job->width; left += STRIP_COLUMNS)
        gather_strip(job, task, left, nnt_min(STRIP_COLUMNS, job->width - left));
}

static void gather(const nnt_workers *workers, gather_job *job)
{
    size_t floats = job->window->batch * job->height * job->width * job->window->in_c;
    job->tasks = streaming_tasks(floats, nnt_pool_threads(workers->pool));
    nnt_pool_run(workers->pool, job->tasks, gather_task, job);
}

static void forward(const nnt_workers *workers, const nnt_window *window, const float *x,
                    const float *filter, const float *bias, bool relu, float *y)
{
    gather_job job = {
        .window = window,
        .relu = relu,
        .height = window->out_h,
        .width = window->out_w,
        .source_height = window->in_h,
        .source_width = window->in_w,
        .source = x,
        .filter = filter,
        .bias = bias,
        .result = y,
    };
    gather(workers, &job);
}

static void grad_input(const nnt_workers *workers, const nnt_window *window, const float *dy,
                       const float *filter, float *dx)
{
    gather_job job = {
        .window = window,
        .backward = true,
        .height = window->in_h,
        .width = window->in_w,
        .source_height = window->out_h,
        .source_width = window->out_w,
        .source = dy,
        .filter = filter,
        .result = dx,
    };
    gather(workers, &job);
}

/* Each task sums its rows of dy into a filter gradient of its own. */
typedef struct {
    const nnt_window *window;
    const float *x, *dy;
    float *partials;
    size_t tasks;
} filter_job;

/* The pixels along a row that one tap joins. */
typedef struct {
    size_t count;
    const float *x, *dy;
    size_t x_step, dy_step;
} pixel_run;

static size_t filter_floats(const nnt_window *w)
{
    return w->kernel_h * w->kernel_w * w->in_c;
}

static size_t filter_tasks(const nnt_window *w, size_t threads)
{
    return streaming_tasks(w->batch * w->out_h * w->out_w * w->out_c, threads);
}

static size_t scratch(const nnt_window *window, nnt_conv_pass pass, size_t threads)
{
    if (pass != NNT_CONV_GRAD_FILTER)
        return 0;
    return filter_tasks(window, threads) * filter_floats(window) * sizeof(float);
}

VEC_INLINE void correlate_block(const pixel_run *run, size_t c, size_t vectors, size_t lanes,
                                float *total)
{
    vec sums[BLOCK_VECTORS];
    VEC_UNROLL
    for (size_t v = 0; v < vectors; v++)
        sums[v] = vec_zero();
    for (size_t i = 0; i < run->count; i++) {
        const float *x = run->x + i * run->x_step + c;
        const float *dy = run->dy + i * run->dy_step + c;
        VEC_UNROLL
        for (size_t v = 0; v < vectors; v++)
            sums[v] = vec_fma(vec_load_upto(x + v * VEC_LANES, lanes),
                              vec_load_upto(dy + v * VEC_LANES, lanes), sums[v]);
    }
    VEC_UNROLL
    for (size_t v = 0; v < vectors; v++) {
        float *to = total + c + v * VEC_LANES;
        vec_store_upto(to, vec_add(vec_load_upto(to, lanes), sums[v]), lanes);
    }
}

/* The number of outputs whose window has its tap at `offset` before column `limit`. */
static size_t outputs_before(const nnt_window *w, size_t offset, size_t limit)
{
    return limit > offset ? nnt_min(nnt_div_up(limit - offset, w->stride_w), w->out_w) : 0;
}

/* Adds what a row of x and a row of dy give to one tap in their row of the filter. */
static void correlate_tap(const nnt_window *w, size_t tap, const float *x, const float *dy,
                          float *total)
{
    size_t offset = tap * w->dilation_w;
    size_t first = outputs_before(w, offset, w->pad_left);
    size_t end = outputs_before(w, offset, w->pad_left + w->in_w);
    if (first == end)
        return;
    pixel_run run = {
        .count = end - first,
        .x = x + (first * w->stride_w + offset - w->pad_left) * w->in_c,
        .dy = dy + first * w->in_c,
        .x_step = w->stride_w * w->in_c,
        .dy_step = w->in_c,
    };
    size_t c = 0;
    for (; c + BLOCK_FLOATS <= w->in_c; c += BLOCK_FLOATS)
        correlate_block(&run, c, BLOCK_VECTORS, VEC_LANES, total);
    VEC_FOR_EACH(at, lanes, w->in_c - c, correlate_block(&run, c + at, 1, lanes, total));
}

static void filter_task(void *context, size_t task, size_t thread)
{
    (void)thread;
    const filter_job *job = context;
    const nnt_window *w = job->window;
    float *partial = job->partials + task * filter_floats(w);
    memset(partial, 0, filter_floats(w) * sizeof *partial);

    window_axis vertical = vertical_axis(w);
    size_t rows = w->batch * w->out_h;
    size_t end = part_start(rows, job->tasks, task + 1);
    for (size_t row = part_start(rows, job->tasks, task); row < end; row++) {
        const float *dy = job->dy + row * w->out_w * w->in_c;
        for (size_t i = 0; i < w->kernel_h; i++) {
            size_t input;
            if (!find_source(&vertical, false, row % w->out_h, i, &input))
                continue;
            const float *x = job->x + (row / w->out_h * w->in_h + input) * w->in_w * w->in_c;
            for (size_t j = 0; j < w->kernel_w; j++)
                correlate_tap(w, j, x, dy, partial + (i * w->kernel_w + j) * w->in_c);
        }
    }
}

static void grad_filter(const nnt_workers *workers, const nnt_window *window, const float *x,
                        const float *dy, float *dfilter)
{
    size_t tasks = filter_tasks(window, nnt_pool_threads(workers->pool));
    filter_job job = {window, x, dy, workers->scratch, tasks};
    nnt_pool_run(workers->pool, tasks, filter_task, &job);

    size_t count = filter_floats(window);
    memcpy(dfilter, job.partials, count * sizeof *dfilter);
    for (size_t task = 1; task < tasks; task++)
        NNT_ISA_SYMBOL(nnt_span).add(count, dfilter, job.partials + task * count, dfilter);
}

const nnt_conv_kernels NNT_ISA_SYMBOL(nnt_depthwise) = {
    .scratch = scratch,
    .forward = forward,
    .grad_input = grad_input,
    .grad_filter = grad_filter,
};

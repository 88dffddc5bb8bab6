/* Vector pooling, with channels across the lanes.
 *
 * Each task writes whole rows of the result, in rising order of address. So a pixel that does not
 * fill its last vector is stored whole anyway, for the next pixel to overwrite, and only the end of
 * a task's rows needs care. To keep that order, a gradient gathers from the windows that cover each
 * pixel rather than scattering into them, which also saves clearing it first.
 *
 * The loops are compiled twice. The `quick` copy is for 2x2 windows at stride 2, away from the end
 * of memory, where every bound is a constant. */
#include <string.h>

#include "engine/kernels/simd/groups.h"
#include "engine/kernels/simd/tasks.h"

typedef enum {
    MAXIMUM,
    AVERAGE,
} pooling;

typedef struct {
    pooling kind;
    nnt_window window;
    const float *from; /* x or dy */
    float *to;         /* y or dx */
    const void *indices_in;
    void *indices_out;
    size_t rows, tasks;      /* Of `to`, over the whole batch. */
    size_t from_end, to_end; /* Offsets past all of `from`, and past this task's part of `to`. */
} pooling_job;

/* Along one axis: the pixels that a window covers, or the windows that cover a pixel. */
typedef struct {
    size_t first, count;
    size_t tap; /* Where in the (first) window the (first) pixel is. */
} reach;

VEC_INLINE reach pixels_under(size_t window, size_t kernel, size_t stride, size_t pad, size_t size)
{
    size_t start = window * stride;
    size_t first = nnt_max(start, pad);
    size_t end = nnt_min(start + kernel, pad + size);
    return (reach){.first = first - pad, .count = end - first, .tap = first - start};
}

VEC_INLINE reach rows_under(const nnt_window *w, size_t row)
{
    return pixels_under(row, w->kernel_h, w->stride_h, w->pad_top, w->in_h);
}

VEC_INLINE reach columns_under(const nnt_window *w, size_t column)
{
    return pixels_under(column, w->kernel_w, w->stride_w, w->pad_left, w->in_w);
}

VEC_INLINE reach windows_over(size_t pixel, size_t kernel, size_t stride, size_t pad,
                              size_t windows)
{
    size_t padded = pixel + pad;
    size_t first = padded < kernel ? 0 : (padded - kernel) / stride + 1;
    size_t end = nnt_min(padded / stride + 1, windows);
    return (reach){
        .first = first, .count = end > first ? end - first : 0, .tap = padded - first * stride};
}

static bool halves_image(const nnt_window *w)
{
    return w->kernel_h == 2 && w->kernel_w == 2 && w->stride_h == 2 && w->stride_w == 2 &&
           w->pad_top == 0 && w->pad_left == 0 && 2 * w->out_h <= w->in_h &&
           2 * w->out_w <= w->in_w;
}

VEC_INLINE bool has_byte_indices(const nnt_window *w, bool quick)
{
    return quick || w->kernel_h * w->kernel_w <= NNT_POOL_BYTE_INDEX_LIMIT;
}

VEC_INLINE vec load_source(const pooling_job *job, size_t at, bool quick)
{
    return vec_load_upto(&job->from[at], quick ? VEC_LANES : job->from_end - at);
}

VEC_INLINE void store_result(const pooling_job *job, size_t at, vec v, bool quick)
{
    vec_store_upto(&job->to[at], v, quick ? VEC_LANES : job->to_end - at);
}

VEC_INLINE ivec load_indices(const pooling_job *job, size_t at, bool quick)
{
    size_t room = quick ? VEC_LANES : job->from_end - at;
    if (!has_byte_indices(&job->window, quick))
        return vec_bits(vec_load_upto((const float *)job->indices_in + at, room));

    const uint8_t *from = (const uint8_t *)job->indices_in + at;
    if (room >= VEC_LANES)
        return ivec_load_bytes(from);
    uint8_t bytes[VEC_LANES] = {0};
    memcpy(bytes, from, room);
    return ivec_load_bytes(bytes);
}

VEC_INLINE void store_indices(const pooling_job *job, size_t at, ivec taps, bool quick)
{
    size_t room = quick ? VEC_LANES : job->to_end - at;
    if (!has_byte_indices(&job->window, quick)) {
        vec_store_upto((float *)job->indices_out + at, vec_from_bits(taps), room);
    } else if (room >= VEC_LANES) {
        ivec_store_bytes((uint8_t *)job->indices_out + at, taps);
    } else {
        uint8_t bytes[VEC_LANES];
        ivec_store_bytes(bytes, taps);
        memcpy((uint8_t *)job->indices_out + at, bytes, room);
    }
}

VEC_INLINE ivec tap_number(const nnt_window *w, size_t row, size_t column, bool quick)
{
    return ivec_broadcast((uint32_t)(row * (quick ? 2 : w->kernel_w) + column));
}

/* These two pool one vector of channels, from the window whose first pixel is at `corner`. */
VEC_INLINE void pool_maximum(const pooling_job *job, reach rows, reach columns, size_t corner,
                             size_t out, bool quick)
{
    const nnt_window *w = &job->window;
    vec best = load_source(job, corner, quick);
    vec best_tap = vec_from_bits(tap_number(w, rows.tap, columns.tap, quick));
    for (size_t r = 0; r < rows.count; r++) {
        for (size_t c = r == 0; c < columns.count; c++) {
            vec value = load_source(job, corner + (r * w->in_w + c) * w->in_c, quick);
            vec tap = vec_from_bits(tap_number(w, rows.tap + r, columns.tap + c, quick));
            vec_mask wins = vec_mask_or(vec_less(best, value), vec_is_nan(value));
            best = vec_select(wins, value, best);
            best_tap = vec_select(wins, tap, best_tap);
        }
    }
    store_result(job, out, best, quick);
    if (job->indices_out)
        store_indices(job, out, vec_bits(best_tap), quick);
}

VEC_INLINE void pool_average(const pooling_job *job, reach rows, reach columns, size_t corner,
                             size_t out, bool quick)
{
    const nnt_window *w = &job->window;
    vec sum = vec_zero();
    for (size_t r = 0; r < rows.count; r++) {
        /* Summing by rows keeps a window over a whole image accurate. */
        vec row = vec_zero();
        for (size_t c = 0; c < columns.count; c++)
            row = vec_add(row, load_source(job, corner + (r * w->in_w + c) * w->in_c, quick));
        sum = vec_add(sum, row);
    }
    vec share = vec_broadcast(1 / (float)(rows.count * columns.count));
    store_result(job, out, vec_mul(sum, share), quick);
}

VEC_INLINE void pool_row(const pooling_job *job, pooling kind, size_t row, bool quick)
{
    const nnt_window *w = &job->window;
    reach rows = quick ? (reach){2 * (row % w->out_h), 2, 0} : rows_under(w, row % w->out_h);
    size_t top = row / w->out_h * w->in_h + rows.first;

    for (size_t column = 0; column < w->out_w; column++) {
        reach columns = quick ? (reach){2 * column, 2, 0} : columns_under(w, column);
        size_t corner = (top * w->in_w + columns.first) * w->in_c;
        size_t out = (row * w->out_w + column) * w->in_c;
        for (size_t c = 0; c < w->in_c; c += VEC_LANES) {
            if (kind == MAXIMUM)
                pool_maximum(job, rows, columns, corner + c, out + c, quick);
            else
                pool_average(job, rows, columns, corner + c, out + c, quick);
        }
    }
}

/* What one window gives to the gradient of one pixel. */
typedef struct {
    ivec tap;        /* A maximum passes on dy where its index is this, */
    vec share;       /* and an average this much of it. */
    size_t from, to; /* Offsets of the window's and the pixel's channels. */
    bool adds;       /* False for the pixel's first window. */
} contribution;

VEC_INLINE void contribute(const pooling_job *job, pooling kind, contribution part, bool quick)
{
    for (size_t c = 0; c < job->window.in_c; c += VEC_LANES) {
        vec dx = load_source(job, part.from + c, quick);
        if (kind == MAXIMUM) {
            vec_mask won = ivec_equal(load_indices(job, part.from + c, quick), part.tap);
            dx = vec_select(won, dx, vec_zero());
        } else {
            dx = vec_mul(dx, part.share);
        }
        size_t at = part.to + c;
        if (part.adds)
            dx = vec_add(dx, vec_load_upto(&job->to[at], job->to_end - at));
        store_result(job, at, dx, quick);
    }
}

VEC_INLINE vec average_share(const nnt_window *w, size_t row, size_t column, bool quick)
{
    size_t pixels = quick ? 4 : rows_under(w, row).count * columns_under(w, column).count;
    return vec_broadcast(1 / (float)pixels);
}

/* The gradient of the pixel at `out`, from its windows, the first of which is at `corner`. */
VEC_INLINE void unpool_pixel(const pooling_job *job, pooling kind, reach rows, reach columns,
                             size_t corner, size_t out, bool quick)
{
    const nnt_window *w = &job->window;
    if (rows.count == 0 || columns.count == 0)
        memset(&job->to[out], 0, w->in_c * sizeof(float));
    for (size_t r = 0; r < rows.count; r++) {
        for (size_t c = 0; c < columns.count; c++) {
            contribution part = {
                .from = corner + (r * w->out_w + c) * w->in_c,
                .to = out,
                .tap =
                    tap_number(w, rows.tap - r * w->stride_h, columns.tap - c * w->stride_w, quick),
                .share = average_share(w, rows.first + r, columns.first + c, quick),
                .adds = r > 0 || c > 0,
            };
            contribute(job, kind, part, quick);
        }
    }
}

VEC_INLINE void unpool_row(const pooling_job *job, pooling kind, size_t row, bool quick)
{
    const nnt_window *w = &job->window;
    size_t y = row % w->in_h;
    reach rows = quick ? (reach){y / 2, 1, y % 2}
                       : windows_over(y, w->kernel_h, w->stride_h, w->pad_top, w->out_h);
    size_t top = row / w->in_h * w->out_h + rows.first;
    size_t width = quick ? 2 * w->out_w : w->in_w;

    for (size_t x = 0; x < width; x++) {
        reach columns = quick ? (reach){x / 2, 1, x % 2}
                              : windows_over(x, w->kernel_w, w->stride_w, w->pad_left, w->out_w);
        size_t corner = (top * w->out_w + columns.first) * w->in_c;
        unpool_pixel(job, kind, rows, columns, corner, (row * w->in_w + x) * w->in_c, quick);
    }
    if (width < w->in_w)
        memset(&job->to[(row * w->in_w + width) * w->in_c], 0,
               (w->in_w - width) * w->in_c * sizeof(float));
}

/* Whether whole vectors stay in bounds, up to the pixels that end at these offsets. */
VEC_INLINE bool has_room(const pooling_job *job, size_t from_end, size_t to_end)
{
    size_t spill = nnt_round_up(job->window.in_c, VEC_LANES) - job->window.in_c;
    return from_end + spill <= job->from_end && to_end + spill <= job->to_end;
}

/* Each task works on a copy of the job, which the compiler knows that the stores leave alone. */
static void pool_rows(void *context, size_t task, size_t thread)
{
    (void)thread;
    pooling_job job = *(const pooling_job *)context;
    const nnt_window *w = &job.window;
    size_t row_floats = w->out_w * w->in_c;
    size_t end = part_start(job.rows, job.tasks, task + 1);
    bool halving = halves_image(w);

    job.to_end = end * row_floats;
    for (size_t row = part_start(job.rows, job.tasks, task); row < end; row++) {
        size_t rows_read = row / w->out_h * w->in_h + 2 * (row % w->out_h + 1);
        if (!halving || !has_room(&job, rows_read * w->in_w * w->in_c, (row + 1) * row_floats))
            pool_row(&job, job.kind, row, false);
        else if (job.kind == MAXIMUM)
            pool_row(&job, MAXIMUM, row, true);
        else
            pool_row(&job, AVERAGE, row, true);
    }
}

static void unpool_rows(void *context, size_t task, size_t thread)
{
    (void)thread;
    pooling_job job = *(const pooling_job *)context;
    const nnt_window *w = &job.window;
    size_t row_floats = w->in_w * w->in_c;
    size_t end = part_start(job.rows, job.tasks, task + 1);
    bool halving = halves_image(w);

    job.to_end = end * row_floats;
    for (size_t row = part_start(job.rows, job.tasks, task); row < end; row++) {
        size_t rows_read = row / w->in_h * w->out_h + row % w->in_h / 2 + 1;
        bool covered = halving && row % w->in_h < 2 * w->out_h;
        bool quick =
            covered && has_room(&job, rows_read * w->out_w * w->in_c, (row + 1) * row_floats);
        if (quick && job.kind == MAXIMUM)
            unpool_row(&job, MAXIMUM, row, true);
        else if (quick)
            unpool_row(&job, AVERAGE, row, true);
        else if (job.kind == MAXIMUM)
            unpool_row(&job, MAXIMUM, row, false);
        else
            unpool_row(&job, AVERAGE, row, false);
    }
}

static void run_job(nnt_pool *pool, const nnt_window *w, bool gradient, pooling_job job)
{
    size_t inputs = w->batch * w->in_h * w->in_w * w->in_c;
    size_t outputs = w->batch * w->out_h * w->out_w * w->in_c;

    job.window = *w;
    job.rows = w->batch * (gradient ? w->in_h : w->out_h);
    job.tasks = nnt_min(job.rows, streaming_tasks(inputs, nnt_pool_threads(pool)));
    job.from_end = gradient ? outputs : inputs;
    nnt_pool_run(pool, job.tasks, gradient ? unpool_rows : pool_rows, &job);
}

static void max(nnt_pool *pool, const nnt_window *window, const float *x, float *y, void *indices)
{
    run_job(pool, window, false,
            (pooling_job){.kind = MAXIMUM, .from = x, .to = y, .indices_out = indices});
}

static void max_grad(nnt_pool *pool, const nnt_window *window, const float *dy, const void *indices,
                     float *dx)
{
    run_job(pool, window, true,
            (pooling_job){.kind = MAXIMUM, .from = dy, .to = dx, .indices_in = indices});
}

static void average(nnt_pool *pool, const nnt_window *window, const float *x, float *y)
{
    run_job(pool, window, false, (pooling_job){.kind = AVERAGE, .from = x, .to = y});
}

static void average_grad(nnt_pool *pool, const nnt_window *window, const float *dy, float *dx)
{
    run_job(pool, window, true, (pooling_job){.kind = AVERAGE, .from = dy, .to = dx});
}

const nnt_pooling_kernels NNT_ISA_SYMBOL(nnt_pooling) = {
    .max = max,
    .max_grad = max_grad,
    .average = average,
    .average_grad = average_grad,
};

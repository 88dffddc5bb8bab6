/* Vector pooling, with channels across the lanes.
 *
 * Each task writes whole rows of the result, in rising order of address. So a pixel that does not
 * fill its last vector is stored whole anyway, for the next pixel to overwrite, and only the end of
 * a task's rows needs care. To keep that order, a gradient gathers from the windows that cover each
 * pixel rather than scattering into them, which also saves clearing it first.
 *
 * Channels go in blocks of several vectors, which share the work of finding the window and do not
 * wait for each other. Rows of 2x2 windows at stride 2 go to pooling_halves.h instead. */
#include <string.h>

#include "engine/kernels/simd/groups.h"
#include "engine/kernels/simd/pooling_halves.h"
#include "engine/kernels/simd/tasks.h"

enum {
    BLOCK_VECTORS = 4,
    BLOCK_FLOATS = BLOCK_VECTORS * VEC_LANES,
};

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

VEC_INLINE bool has_byte_indices(const nnt_window *w)
{
    return w->kernel_h * w->kernel_w <= NNT_POOL_BYTE_INDEX_LIMIT;
}

/* How many floats may be touched from `at` on. A block of several vectors is within its pixel. */
VEC_INLINE size_t room_before(size_t end, size_t at, size_t vectors)
{
    return vectors > 1 ? VEC_LANES : end - at;
}

VEC_INLINE vec load_source(const pooling_job *job, size_t at, size_t vectors)
{
    return vec_load_upto(&job->from[at], room_before(job->from_end, at, vectors));
}

VEC_INLINE void store_results(const pooling_job *job, size_t at, const vec *block, size_t vectors)
{
    VEC_UNROLL
    for (size_t v = 0; v < vectors; v++)
        vec_store_upto(&job->to[at + v * VEC_LANES], block[v],
                       room_before(job->to_end, at, vectors));
}

VEC_INLINE ivec load_indices(const pooling_job *job, size_t at, size_t vectors)
{
    size_t room = room_before(job->from_end, at, vectors);
    if (!has_byte_indices(&job->window))
        return vec_bits(vec_load_upto((const float *)job->indices_in + at, room));

    const uint8_t *from = (const uint8_t *)job->indices_in + at;
    if (room >= VEC_LANES)
        return ivec_load_bytes(from);
    uint8_t bytes[VEC_LANES] = {0};
    memcpy(bytes, from, room);
    return ivec_load_bytes(bytes);
}

VEC_INLINE void store_indices(const pooling_job *job, size_t at, ivec taps, size_t vectors)
{
    size_t room = room_before(job->to_end, at, vectors);
    if (!has_byte_indices(&job->window)) {
        vec_store_upto((float *)job->indices_out + at, vec_from_bits(taps), room);
    } else if (room >= VEC_LANES) {
        ivec_store_bytes((uint8_t *)job->indices_out + at, taps);
    } else {
        uint8_t bytes[VEC_LANES];
        ivec_store_bytes(bytes, taps);
        memcpy((uint8_t *)job->indices_out + at, bytes, room);
    }
}

VEC_INLINE ivec tap_number(const nnt_window *w, size_t row, size_t column)
{
    return ivec_broadcast((uint32_t)(row * w->kernel_w + column));
}

/* These two pool a block of channels, from the window whose first pixel is at `corner`. */
VEC_INLINE void pool_maximum(const pooling_job *job, reach rows, reach columns, size_t corner,
                             size_t out, size_t vectors)
{
    const nnt_window *w = &job->window;
    vec best[BLOCK_VECTORS];
    vec best_tap[BLOCK_VECTORS];
    VEC_UNROLL
    for (size_t v = 0; v < vectors; v++) {
        best[v] = load_source(job, corner + v * VEC_LANES, vectors);
        best_tap[v] = vec_from_bits(tap_number(w, rows.tap, columns.tap));
    }
    for (size_t r = 0; r < rows.count; r++) {
        for (size_t c = r == 0; c < columns.count; c++) {
            size_t at = corner + (r * w->in_w + c) * w->in_c;
            ivec tap = tap_number(w, rows.tap + r, columns.tap + c);
            VEC_UNROLL
            for (size_t v = 0; v < vectors; v++)
                keep_larger(load_source(job, at + v * VEC_LANES, vectors), tap, &best[v],
                            &best_tap[v]);
        }
    }
    store_results(job, out, best, vectors);
    if (!job->indices_out)
        return;
    VEC_UNROLL
    for (size_t v = 0; v < vectors; v++)
        store_indices(job, out + v * VEC_LANES, vec_bits(best_tap[v]), vectors);
}

VEC_INLINE void pool_average(const pooling_job *job, reach rows, reach columns, size_t corner,
                             size_t out, size_t vectors)
{
    const nnt_window *w = &job->window;
    vec sums[BLOCK_VECTORS] = {0};
    for (size_t r = 0; r < rows.count; r++) {
        /* Summing by rows keeps a window over a whole image accurate. */
        vec row[BLOCK_VECTORS] = {0};
        for (size_t c = 0; c < columns.count; c++) {
            size_t at = corner + (r * w->in_w + c) * w->in_c;
            VEC_UNROLL
            for (size_t v = 0; v < vectors; v++)
                row[v] = vec_add(row[v], load_source(job, at + v * VEC_LANES, vectors));
        }
        VEC_UNROLL
        for (size_t v = 0; v < vectors; v++)
            sums[v] = vec_add(sums[v], row[v]);
    }
    vec share = vec_broadcast(1 / (float)(rows.count * columns.count));
    VEC_UNROLL
    for (size_t v = 0; v < vectors; v++)
        sums[v] = vec_mul(sums[v], share);
    store_results(job, out, sums, vectors);
}

VEC_INLINE void pool_block(const pooling_job *job, reach rows, reach columns, size_t corner,
                           size_t out, size_t vectors)
{
    if (job->kind == MAXIMUM)
        pool_maximum(job, rows, columns, corner, out, vectors);
    else
        pool_average(job, rows, columns, corner, out, vectors);
}

VEC_INLINE void pool_row(const pooling_job *job, size_t row)
{
    const nnt_window *w = &job->window;
    reach rows = rows_under(w, row % w->out_h);
    size_t top = row / w->out_h * w->in_h + rows.first;

    for (size_t column = 0; column < w->out_w; column++) {
        reach columns = columns_under(w, column);
        size_t corner = (top * w->in_w + columns.first) * w->in_c;
        size_t out = (row * w->out_w + column) * w->in_c;
        size_t c = 0;
        for (; c + BLOCK_FLOATS <= w->in_c; c += BLOCK_FLOATS)
            pool_block(job, rows, columns, corner + c, out + c, BLOCK_VECTORS);
        for (; c < w->in_c; c += VEC_LANES)
            pool_block(job, rows, columns, corner + c, out + c, 1);
    }
}

VEC_INLINE vec average_share(const nnt_window *w, size_t row, size_t column)
{
    return vec_broadcast(1 / (float)(rows_under(w, row).count * columns_under(w, column).count));
}

/* The gradient of a block of channels at `out`, from its windows, the first being at `corner`. */
VEC_INLINE void unpool_block(const pooling_job *job, pooling kind, reach rows, reach columns,
                             size_t corner, size_t out, size_t vectors)
{
    const nnt_window *w = &job->window;
    vec sums[BLOCK_VECTORS] = {0};
    for (size_t r = 0; r < rows.count; r++) {
        for (size_t c = 0; c < columns.count; c++) {
            size_t window = corner + (r * w->out_w + c) * w->in_c;
            ivec tap = tap_number(w, rows.tap - r * w->stride_h, columns.tap - c * w->stride_w);
            vec share = average_share(w, rows.first + r, columns.first + c);
            VEC_UNROLL
            for (size_t v = 0; v < vectors; v++) {
                size_t at = window + v * VEC_LANES;
                vec dy = load_source(job, at, vectors);
                vec part = kind == MAXIMUM ? where_tap_won(dy, load_indices(job, at, vectors), tap)
                                           : vec_mul(dy, share);
                sums[v] = vec_add(sums[v], part);
            }
        }
    }
    store_results(job, out, sums, vectors);
}

VEC_INLINE void unpool_row(const pooling_job *job, pooling kind, size_t row)
{
    const nnt_window *w = &job->window;
    reach rows = windows_over(row % w->in_h, w->kernel_h, w->stride_h, w->pad_top, w->out_h);
    size_t top = row / w->in_h * w->out_h + rows.first;

    for (size_t x = 0; x < w->in_w; x++) {
        reach columns = windows_over(x, w->kernel_w, w->stride_w, w->pad_left, w->out_w);
        size_t corner = (top * w->out_w + columns.first) * w->in_c;
        size_t out = (row * w->in_w + x) * w->in_c;
        size_t c = 0;
        for (; c + BLOCK_FLOATS <= w->in_c; c += BLOCK_FLOATS)
            unpool_block(job, kind, rows, columns, corner + c, out + c, BLOCK_VECTORS);
        for (; c < w->in_c; c += VEC_LANES)
            unpool_block(job, kind, rows, columns, corner + c, out + c, 1);
    }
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
        size_t top = row / w->out_h * w->in_h + 2 * (row % w->out_h);
        size_t in_floats = w->in_w * w->in_c;
        size_t out = row * row_floats;
        if (!halving || !has_room(&job, (top + 2) * in_floats, out + row_floats))
            pool_row(&job, row);
        else if (job.kind == AVERAGE)
            halve_by_average(w, job.from + top * in_floats, job.to + out);
        else
            halve_by_maximum(w, job.from + top * in_floats, job.to + out,
                             job.indices_out ? (uint8_t *)job.indices_out + out : NULL);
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
        size_t y = row % w->in_h;
        size_t dy_floats = w->out_w * w->in_c;
        size_t in = (row / w->in_h * w->out_h + y / 2) * dy_floats;
        size_t out = row * row_floats;
        if (halving && y < 2 * w->out_h && has_room(&job, in + dy_floats, out + row_floats))
            unhalve(w, job.from + in, job.indices_in ? (const uint8_t *)job.indices_in + in : NULL,
                    y % 2, job.to + out);
        else if (job.kind == MAXIMUM)
            unpool_row(&job, MAXIMUM, row);
        else
            unpool_row(&job, AVERAGE, row);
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

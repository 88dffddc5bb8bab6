/* The filter gradient, as tiles whose rows are rows of the filter and whose sums run over pixels.
 *
 * A task packs one block of dy at a time, and every tap reuses it. Each tap sums over just those
 * pixels that it reaches inside the image. When channels are too few to fill tiles, a tile takes
 * its rows from several taps instead, and the block is cut into regions that share their taps.
 *
 * Threads divide a large gradient among them by columns and channels. For a small one they divide
 * the pixels, since each would otherwise read all of x, and their copies are added in order. */
#include "engine/kernels/simd/conv_grad_filter.h"

#include <string.h>

#include "engine/kernels/simd/conv_axis.h"
#include "engine/kernels/simd/groups.h"
#include "engine/kernels/simd/tile.h"

enum {
    MANY_CHANNELS = 32,
    /* A block fills half of a 512 KiB cache. More columns mean fewer passes over x, and more
     * pixels fewer over the gradient. */
    MAX_COLUMNS = 256,
    BLOCK_PIXELS = 256,
    /* The most floats that a thread may hold as its own copy of the gradient. */
    SMALL_FILTER = 160 * 1024,
    TASKS_PER_THREAD = 2,
};

typedef struct {
    const nnt_window *window;
    nnt_conv_axis vertical, horizontal;
    bool by_tap;
    bool images_innermost; /* On small maps dy is packed by pixel, then image. */
    size_t block_images, block_height, block_width, blocks;
    size_t shares, column_parts, channel_parts;
    size_t filter_floats, panel_bytes;

    const float *x, *dy;
    float *dfilter;
    float *copies; /* One gradient for each share but the first. */
    char *panels;
} gradient_plan;

/* One block of dy, and the part of the gradient that it adds to. */
typedef struct {
    const gradient_plan *plan;
    nnt_range images, rows, pixels; /* `pixels` is along a row. */
    nnt_range channels, columns;
    nnt_panels panels;
    float *dfilter;
    bool accumulate;
} pixel_block;

/* A block is whole images, whole rows or part of a row, so its pixels are adjacent in dy. */
static void choose_blocks(gradient_plan *plan, size_t threads)
{
    const nnt_window *window = plan->window;
    size_t columns = nnt_min(nnt_max(window->out_c, 1), MAX_COLUMNS);
    size_t pixels = BLOCK_PIXELS;
    if (!plan->by_tap)
        pixels = NNT_BLOCK_FLOATS / 2 / nnt_round_up(columns, VEC_LANES);

    plan->block_width = nnt_even_block(window->out_w, pixels);
    pixels /= plan->block_width;
    plan->block_height = nnt_even_block(window->out_h, pixels);
    pixels /= plan->block_height;
    if (plan->filter_floats <= SMALL_FILTER)
        pixels = nnt_min(pixels, nnt_div_up(window->batch, threads));
    plan->block_images = nnt_even_block(window->batch, pixels);

    plan->images_innermost = plan->block_images > plan->block_width;

    plan->blocks = nnt_div_up(window->batch, plan->block_images) *
                   nnt_div_up(window->out_h, plan->block_height) *
                   nnt_div_up(window->out_w, plan->block_width);
    plan->panel_bytes =
        nnt_panels_bytes(plan->block_images * plan->block_height * plan->block_width, columns);
}

static gradient_plan make_plan(const nnt_window *window, size_t threads)
{
    gradient_plan plan = {
        .window = window,
        .vertical = nnt_conv_vertical(window),
        .horizontal = nnt_conv_horizontal(window),
        .by_tap = window->in_c >= MANY_CHANNELS,
        .shares = 1,
        .column_parts = nnt_div_up(window->out_c, MAX_COLUMNS),
        .channel_parts = 1,
        .filter_floats = window->kernel_h * window->kernel_w * window->in_c * window->out_c,
    };
    choose_blocks(&plan, threads);

    if (plan.filter_floats <= SMALL_FILTER && plan.blocks >= threads) {
        plan.shares = threads;
    } else if (threads > 1 && plan.filter_floats > 0) {
        size_t wanted = nnt_div_up(threads * TASKS_PER_THREAD, plan.column_parts);
        size_t possible = nnt_div_up(window->in_c, MANY_CHANNELS);
        plan.channel_parts = nnt_min(nnt_round_up(wanted, threads), possible);
    }
    return plan;
}

size_t NNT_ISA_SYMBOL(nnt_conv_grad_filter_scratch)(const nnt_window *window, size_t threads)
{
    gradient_plan plan = make_plan(window, threads);
    return threads * plan.panel_bytes + (plan.shares - 1) * plan.filter_floats * sizeof(float);
}

static void swap_loops(nnt_tile_sum *sum, size_t a, size_t b)
{
    nnt_tile_loop loop = sum->loops[a];
    sum->loops[a] = sum->loops[b];
    sum->loops[b] = loop;
}

/* The sum over some rows and pixels of all the block's images. */
static nnt_tile_sum sum_over(const pixel_block *block, nnt_range rows, nnt_range pixels)
{
    const nnt_conv_axis *vertical = &block->plan->vertical;
    const nnt_conv_axis *horizontal = &block->plan->horizontal;
    bool innermost = block->plan->images_innermost;
    size_t pixel_step = innermost ? block->images.count : 1;
    size_t row_step = block->pixels.count * pixel_step;
    size_t image_step = innermost ? 1 : block->rows.count * row_step;
    nnt_tile_sum sum = {
        .b = &block->panels,
        .b_first_row = (rows.first - block->rows.first) * row_step +
                       (pixels.first - block->pixels.first) * pixel_step,
        .loops = {{block->images.count, vertical->inputs * vertical->x_step, image_step},
                  {rows.count, vertical->stride * vertical->x_step, row_step},
                  {pixels.count, horizontal->stride * horizontal->x_step, pixel_step}},
        .rows_adjacent = block->plan->by_tap,
        .accumulate = block->accumulate,
    };
    if (innermost) {
        swap_loops(&sum, 0, 1);
        swap_loops(&sum, 1, 2);
    } else if (rows.count > 2 * pixels.count) {
        /* Along an edge, a row is too short to be the innermost loop. */
        swap_loops(&sum, 1, 2);
    }
    return sum;
}

/* Adds what the outputs of two spans contribute to their taps. */
static void multiply_region(const pixel_block *block, nnt_conv_span down, nnt_conv_span across)
{
    const gradient_plan *plan = block->plan;
    const nnt_window *window = plan->window;
    nnt_range rows = nnt_range_overlap(down.outputs, block->rows);
    nnt_range pixels = nnt_range_overlap(across.outputs, block->pixels);
    bool empty = rows.count == 0 || pixels.count == 0;
    if (empty && block->accumulate)
        return;
    nnt_tile_sum sum = sum_over(block, rows, pixels);
    if (empty)
        sum.loops[0].count = 0;

    size_t max_rows = nnt_tile_max_rows(block->columns.count);
    size_t left = down.taps.count * across.taps.count * block->channels.count;
    nnt_tile_rows tile;
    size_t taken = 0;
    for (size_t row = down.taps.first; row < nnt_range_end(down.taps); row++) {
        for (size_t tap = across.taps.first; tap < nnt_range_end(across.taps); tap++) {
            const float *x = plan->x;
            if (!empty) {
                x += block->images.first * window->in_h * plan->vertical.x_step +
                     nnt_conv_input(&plan->vertical, rows.first, row) * plan->vertical.x_step +
                     nnt_conv_input(&plan->horizontal, pixels.first, tap) * window->in_c;
            }
            float *c = block->dfilter + block->columns.first +
                       (row * window->kernel_w + tap) * window->in_c * window->out_c;
            for (size_t i = block->channels.first; i < nnt_range_end(block->channels); i++) {
                tile.a[taken] = x + i;
                tile.c[taken] = c + i * window->out_c;
                if (++taken < nnt_tile_next_rows(left, max_rows))
                    continue;
                tile.count = taken;
                NNT_ISA_SYMBOL(nnt_tile_multiply)(&sum, &tile);
                left -= taken;
                taken = 0;
            }
        }
    }
}

static void multiply_by_tap(const pixel_block *block)
{
    const gradient_plan *plan = block->plan;
    for (size_t row = 0; row < plan->vertical.taps; row++) {
        nnt_conv_span down = nnt_conv_span_of_tap(&plan->vertical, row);
        for (size_t tap = 0; tap < plan->horizontal.taps; tap++)
            multiply_region(block, down, nnt_conv_span_of_tap(&plan->horizontal, tap));
    }
}

static void multiply_by_region(const pixel_block *block)
{
    const gradient_plan *plan = block->plan;
    for (size_t row = block->rows.first; row < nnt_range_end(block->rows);) {
        nnt_conv_span down = nnt_conv_span_from(&plan->vertical, row);
        for (size_t pixel = block->pixels.first; pixel < nnt_range_end(block->pixels);) {
            nnt_conv_span across = nnt_conv_span_from(&plan->horizontal, pixel);
            multiply_region(block, down, across);
            pixel += across.outputs.count;
        }
        row += down.outputs.count;
    }
}

static void load_block(pixel_block *block, size_t index, void *scratch)
{
    const gradient_plan *plan = block->plan;
    const nnt_window *window = plan->window;
    size_t across = nnt_div_up(window->out_w, plan->block_width);
    size_t down = nnt_div_up(window->out_h, plan->block_height);
    block->pixels =
        nnt_range_block(index % across * plan->block_width, plan->block_width, window->out_w);
    block->rows = nnt_range_block(index / across % down * plan->block_height, plan->block_height,
                                  window->out_h);
    block->images = nnt_range_block(index / across / down * plan->block_images, plan->block_images,
                                    window->batch);

    size_t first = (block->images.first * window->out_h + block->rows.first) * window->out_w +
                   block->pixels.first;
    size_t images = block->images.count;
    size_t area = block->rows.count * block->pixels.count;
    const float *dy = plan->dy + first * window->out_c + block->columns.first;
    block->panels = nnt_panels_at(scratch, images * area, block->columns.count);
    if (!plan->images_innermost) {
        NNT_ISA_SYMBOL(nnt_panels_pack)(&block->panels, 0, images * area, dy, window->out_c, 1);
        return;
    }
    for (size_t i = 0; i < area; i++) {
        NNT_ISA_SYMBOL(nnt_panels_pack)
        (&block->panels, i * images, images, dy + i * window->out_c, area * window->out_c, 1);
    }
}

/* With few channels a task has them all, so its rows are all the filter's. */
static void clear_columns(const pixel_block *block)
{
    const gradient_plan *plan = block->plan;
    for (size_t row = 0; row < plan->filter_floats; row += plan->window->out_c)
        memset(block->dfilter + row + block->columns.first, 0,
               block->columns.count * sizeof(float));
}

static void run_task(void *context, size_t task, size_t thread)
{
    const gradient_plan *plan = context;
    size_t share = task / plan->channel_parts / plan->column_parts;
    pixel_block block = {
        .plan = plan,
        .channels = nnt_range_part(plan->window->in_c, VEC_LANES, task % plan->channel_parts,
                                   plan->channel_parts),
        .columns =
            nnt_range_part(plan->window->out_c, NNT_PANEL_WIDTH,
                           task / plan->channel_parts % plan->column_parts, plan->column_parts),
        .dfilter = share == 0 ? plan->dfilter : plan->copies + (share - 1) * plan->filter_floats,
        .accumulate = !plan->by_tap,
    };
    if (block.accumulate)
        clear_columns(&block);

    nnt_range blocks = nnt_range_part(plan->blocks, 1, share, plan->shares);
    for (size_t i = blocks.first; i < nnt_range_end(blocks); i++) {
        load_block(&block, i, plan->panels + thread * plan->panel_bytes);
        if (plan->by_tap)
            multiply_by_tap(&block);
        else
            multiply_by_region(&block);
        block.accumulate = true;
    }
}

void NNT_ISA_SYMBOL(nnt_conv_grad_filter)(const nnt_workers *workers, const nnt_window *window,
                                          const float *x, const float *dy, float *dfilter)
{
    size_t threads = nnt_pool_threads(workers->pool);
    gradient_plan plan = make_plan(window, threads);
    if (plan.blocks == 0 || plan.filter_floats == 0) {
        memset(dfilter, 0, plan.filter_floats * sizeof(float));
        return;
    }
    plan.x = x;
    plan.dy = dy;
    plan.dfilter = dfilter;
    plan.panels = workers->scratch;
    plan.copies = (float *)(plan.panels + threads * plan.panel_bytes);
    nnt_pool_run(workers->pool, plan.shares * plan.column_parts * plan.channel_parts, run_task,
                 &plan);

    for (size_t share = 1; share < plan.shares; share++) {
        const float *copy = plan.copies + (share - 1) * plan.filter_floats;
        NNT_ISA_SYMBOL(nnt_span).add(plan.filter_floats, dfilter, copy, dfilter);
    }
}

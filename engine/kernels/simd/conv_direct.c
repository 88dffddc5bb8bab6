/* Cuts a direct convolution into tiles whose rows are output pixels.
 *
 * A task takes a share of the pixels and up to MAX_COLUMNS columns. It packs one block of the
 * filter at a time, small enough for the second-level cache, and passes all its pixels over it, so
 * scratch is one block a thread whatever the batch.
 *
 * Pixels go by regions: the interior, each edge, each corner. Within a region all pixels have the
 * same taps inside the image, so a tile may take them from different rows and images. That keeps
 * tiles full on 2x2 maps, where it also saves five taps in nine.
 *
 * Every output is summed by one task in one order, so the thread count does not change its bits. */
#include "engine/kernels/simd/conv_direct.h"

#include "engine/kernels/simd/tile.h"

enum {
    MAX_COLUMNS = 128,
    /* With fewer pixels than this, packing the filter again costs more than balance gains. */
    SHARE_PIXELS = 1024,
    TASKS_PER_THREAD = 4,
    /* Handing over fewer vector multiply-adds than this takes longer than doing them. */
    MIN_TASK_WORK = 16 * 1024,
};

typedef struct {
    const nnt_direct_conv *conv;
    size_t shares, column_parts;
    size_t block_rows, block_taps, block_channels; /* Rows of taps, taps in a row, channels. */
    char *scratch;
    size_t scratch_step;
} direct_plan;

/* One block of the filter, and the share of the pixels that passes over it. */
typedef struct {
    const nnt_direct_conv *conv;
    nnt_range rows, taps, channels, columns;
    bool first, last;
    size_t share, shares;
    nnt_panels panels;
} filter_block;

static size_t max_block_columns(size_t columns)
{
    return nnt_round_up(nnt_min(nnt_max(columns, 1), MAX_COLUMNS), NNT_PANEL_WIDTH);
}

static size_t max_block_depth(size_t columns)
{
    return NNT_BLOCK_FLOATS / max_block_columns(columns);
}

size_t NNT_ISA_SYMBOL(nnt_direct_conv_scratch)(size_t depth, size_t columns, size_t threads)
{
    size_t block_depth = nnt_min(depth, max_block_depth(columns));
    return threads * nnt_panels_bytes(block_depth, max_block_columns(columns));
}

static void pack_block(const filter_block *block)
{
    const nnt_direct_conv *conv = block->conv;
    const float *corner = conv->filter + block->channels.first * conv->filter_channel_step +
                          block->columns.first * conv->filter_column_step;
    size_t packed = 0;
    for (size_t row = block->rows.first; row < nnt_range_end(block->rows); row++) {
        for (size_t tap = block->taps.first; tap < nnt_range_end(block->taps); tap++) {
            ptrdiff_t offset = (ptrdiff_t)row * conv->vertical.filter_step +
                               (ptrdiff_t)tap * conv->horizontal.filter_step;
            NNT_ISA_SYMBOL(nnt_panels_pack)
            (&block->panels, packed, block->channels.count, corner + offset,
             conv->filter_channel_step, conv->filter_column_step);
            packed += block->channels.count;
        }
    }
}

/* The sum over some of the block's taps. */
static nnt_tile_sum sum_over(const filter_block *block, nnt_range rows, nnt_range taps)
{
    const nnt_direct_conv *conv = block->conv;
    size_t channels = block->channels.count;
    size_t row_depth = block->taps.count * channels;
    size_t tap_step = conv->horizontal.dilation * conv->horizontal.x_step;
    nnt_tile_sum sum = {
        .b = &block->panels,
        .b_first_row = (rows.first - block->rows.first) * row_depth +
                       (taps.first - block->taps.first) * channels,
        .loops = {{rows.count, conv->vertical.dilation * conv->vertical.x_step, row_depth},
                  {taps.count, tap_step, channels},
                  {channels, conv->x_channel_step, 1}},
        .rows_adjacent = conv->x_channel_step > 1,
        .accumulate = conv->accumulate || !block->first,
        .bias = conv->bias && block->last ? conv->bias + block->columns.first : NULL,
        .relu = conv->relu && block->last,
    };
    /* Adjacent taps make one long run, which matters when channels are few. */
    if (tap_step == channels * conv->x_channel_step) {
        sum.loops[2].count *= taps.count;
        sum.loops[1] = sum.loops[0];
        sum.loops[0].count = 1;
    }
    return sum;
}

/* Walks a region's pixels by column, then row, then image. */
typedef struct {
    size_t width, height;
    size_t x_steps[3], y_steps[3];
    size_t column, row, image;
} pixel_walk;

static void take_pixels(pixel_walk *walk, const float *x, float *y, nnt_tile_rows *tile)
{
    for (size_t taken = 0; taken < tile->count;) {
        size_t x_offset = walk->column * walk->x_steps[0] + walk->row * walk->x_steps[1] +
                          walk->image * walk->x_steps[2];
        size_t y_offset = walk->column * walk->y_steps[0] + walk->row * walk->y_steps[1] +
                          walk->image * walk->y_steps[2];
        size_t run = nnt_min(tile->count - taken, walk->width - walk->column);
        for (size_t i = 0; i < run; i++, taken++) {
            tile->a[taken] = x + x_offset + i * walk->x_steps[0];
            tile->c[taken] = y + y_offset + i * walk->y_steps[0];
        }
        walk->column += run;
        if (walk->column == walk->width) {
            walk->column = 0;
            walk->row = walk->row + 1 == walk->height ? 0 : walk->row + 1;
            walk->image += walk->row == 0;
        }
    }
}

static void multiply_region(const filter_block *block, nnt_conv_span down, nnt_conv_span across)
{
    const nnt_direct_conv *conv = block->conv;
    const nnt_conv_axis *vertical = &conv->vertical;
    const nnt_conv_axis *horizontal = &conv->horizontal;
    nnt_range rows = nnt_range_overlap(down.taps, block->rows);
    nnt_range taps = nnt_range_overlap(across.taps, block->taps);
    nnt_tile_sum sum = sum_over(block, rows, taps);

    const float *x = conv->x;
    if (rows.count > 0 && taps.count > 0 && block->channels.count > 0) {
        x += nnt_conv_input(vertical, down.outputs.first, rows.first) * vertical->x_step +
             nnt_conv_input(horizontal, across.outputs.first, taps.first) * horizontal->x_step +
             block->channels.first * conv->x_channel_step;
    } else if (sum.accumulate && !sum.bias && !sum.relu) {
        return;
    } else {
        sum.loops[0].count = 0;
    }
    float *y = conv->y + down.outputs.first * vertical->y_step +
               across.outputs.first * horizontal->y_step + block->columns.first;

    size_t max_rows = nnt_tile_max_rows(block->columns.count);
    size_t area = down.outputs.count * across.outputs.count;
    nnt_range pixels = nnt_range_part(conv->batch * area, max_rows, block->share, block->shares);
    pixel_walk walk = {
        .width = across.outputs.count,
        .height = down.outputs.count,
        .x_steps = {horizontal->stride * horizontal->x_step, vertical->stride * vertical->x_step,
                    conv->x_image_step},
        .y_steps = {horizontal->y_step, vertical->y_step, conv->y_image_step},
        .column = pixels.first % across.outputs.count,
        .row = pixels.first % area / across.outputs.count,
        .image = pixels.first / area,
    };
    nnt_tile_rows tile;
    for (size_t left = pixels.count; left > 0; left -= tile.count) {
        tile.count = nnt_tile_next_rows(left, max_rows);
        take_pixels(&walk, x, y, &tile);
        NNT_ISA_SYMBOL(nnt_tile_multiply)(&sum, &tile);
    }
}

static void multiply_block(const filter_block *block)
{
    const nnt_direct_conv *conv = block->conv;
    for (size_t row = 0; row < conv->vertical.outputs;) {
        nnt_conv_span down = nnt_conv_span_from(&conv->vertical, row);
        for (size_t column = 0; column < conv->horizontal.outputs;) {
            nnt_conv_span across = nnt_conv_span_from(&conv->horizontal, column);
            multiply_region(block, down, across);
            column += across.outputs.count;
        }
        row += down.outputs.count;
    }
}

/* An empty sum still has one block, which writes the bias. */
static size_t count_blocks(size_t total, size_t size)
{
    return nnt_max(nnt_div_up(total, size), 1);
}

static void run_task(void *context, size_t task, size_t thread)
{
    const direct_plan *plan = context;
    const nnt_direct_conv *conv = plan->conv;
    filter_block block = {
        .conv = conv,
        .columns = nnt_range_part(conv->columns, NNT_PANEL_WIDTH, task % plan->column_parts,
                                  plan->column_parts),
        .share = task / plan->column_parts,
        .shares = plan->shares,
    };

    size_t channel_blocks = count_blocks(conv->channels, plan->block_channels);
    size_t tap_blocks = count_blocks(conv->horizontal.taps, plan->block_taps);
    size_t blocks =
        count_blocks(conv->vertical.taps, plan->block_rows) * tap_blocks * channel_blocks;
    for (size_t i = 0; i < blocks; i++) {
        block.channels = nnt_range_block(i % channel_blocks * plan->block_channels,
                                         plan->block_channels, conv->channels);
        block.taps = nnt_range_block(i / channel_blocks % tap_blocks * plan->block_taps,
                                     plan->block_taps, conv->horizontal.taps);
        block.rows = nnt_range_block(i / channel_blocks / tap_blocks * plan->block_rows,
                                     plan->block_rows, conv->vertical.taps);
        block.first = i == 0;
        block.last = i + 1 == blocks;
        block.panels = nnt_panels_at(plan->scratch + thread * plan->scratch_step,
                                     block.rows.count * block.taps.count * block.channels.count,
                                     block.columns.count);
        pack_block(&block);
        multiply_block(&block);
    }
}

static void choose_blocks(direct_plan *plan)
{
    const nnt_direct_conv *conv = plan->conv;
    size_t depth = max_block_depth(conv->columns);
    plan->block_channels = nnt_even_block(conv->channels, depth);
    depth /= plan->block_channels;
    plan->block_taps = nnt_even_block(conv->horizontal.taps, depth);
    depth /= plan->block_taps;
    plan->block_rows = nnt_even_block(conv->vertical.taps, depth);
}

/* Dividing the columns is free, while each share of the pixels packs the filter again. */
static void choose_tasks(direct_plan *plan, size_t pixels, size_t depth, size_t threads)
{
    size_t columns = plan->conv->columns;
    size_t panels = nnt_div_up(columns, NNT_PANEL_WIDTH);
    plan->column_parts = nnt_div_up(columns, MAX_COLUMNS);
    plan->shares = 1;
    uint64_t work = (uint64_t)pixels * (depth + 1) * nnt_div_up(columns, VEC_LANES);
    if (threads == 1 || work < (uint64_t)MIN_TASK_WORK * threads) {
        return;
    }

    size_t wanted = nnt_div_up(threads * TASKS_PER_THREAD, plan->column_parts);
    if (pixels >= threads * SHARE_PIXELS)
        plan->shares =
            nnt_min(nnt_round_up(wanted, threads), pixels / SHARE_PIXELS / threads * threads);
    else if (panels >= 2 * threads)
        plan->column_parts = nnt_min(nnt_round_up(plan->column_parts, threads), panels);
    else
        plan->shares = threads;
}

void NNT_ISA_SYMBOL(nnt_direct_conv_run)(const nnt_workers *workers, const nnt_direct_conv *conv)
{
    size_t pixels = conv->batch * conv->vertical.outputs * conv->horizontal.outputs;
    size_t depth = conv->vertical.taps * conv->horizontal.taps * conv->channels;
    if (pixels == 0 || conv->columns == 0)
        return;

    direct_plan plan = {
        .conv = conv,
        .scratch = workers->scratch,
        .scratch_step = NNT_ISA_SYMBOL(nnt_direct_conv_scratch)(depth, conv->columns, 1),
    };
    choose_blocks(&plan);
    choose_tasks(&plan, pixels, depth, nnt_pool_threads(workers->pool));
    nnt_pool_run(workers->pool, plan.shares * plan.column_parts, run_task, &plan);
}

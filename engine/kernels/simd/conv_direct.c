/* Cuts a direct convolution into tiles whose rows are output pixels.
 *
 * A task takes a share of the pixels and a part of the columns. It packs one block of the
 * filter at a time, small enough for the second-level cache, and passes all its pixels over it, so
 * scratch is one block a thread whatever the batch.
 *
 * Pixels go by regions: the interior, each edge, each corner. Within a region all pixels have the
 * same taps inside the image, so a tile may take them from different rows and images. That keeps
 * tiles full on 2x2 maps, where it also saves five taps in nine.
 *
 * Every output is summed by one task, in an order that the shape and the thread count fix. */
#include "engine/kernels/simd/conv_direct.h"

#include "engine/kernels/simd/tile.h"

enum {
    /* Each pixel is read again for each block of columns, and each output for each of depth. */
    BLOCK_COLUMNS = 128,
    /* A shallow filter is cut less, so that y is written in long runs. */
    MAX_BLOCK_COLUMNS = 1024,
    /* A large filter over few pixels is streamed: it comes from memory, so it is read in long
     * runs and fetched ahead. That slows a filter which is in the last-level cache already. */
    LARGE_FILTER = 1024 * 1024,
    FEW_PIXELS = 256,
    STREAMED_COLUMNS = 384,
    /* More requests than this at once would stall the processor. */
    MAX_LINES_AHEAD = 16,
    /* With fewer pixels than this, packing the filter again costs more than balance gains. */
    SHARE_PIXELS = 1024,
    TASKS_PER_THREAD = 4,
    /* Handing over fewer vector multiply-adds than this takes longer than doing them. */
    MIN_TASK_WORK = 16 * 1024,
};

typedef struct {
    const nnt_direct_conv *conv;
    size_t pixels, depth;
    bool streamed;
    size_t shares, column_parts, blocks;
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
    nnt_lookahead *ahead;
    size_t lines_ahead;
} filter_block;

size_t NNT_ISA_SYMBOL(nnt_direct_conv_scratch)(size_t depth, size_t columns, size_t threads)
{
    size_t whole =
        nnt_panels_bytes(nnt_min(depth, NNT_BLOCK_FLOATS), nnt_min(columns, MAX_BLOCK_COLUMNS));
    return threads * nnt_min(whole, (NNT_BLOCK_FLOATS + MAX_BLOCK_COLUMNS) * sizeof(float));
}

static const float *filter_at(const filter_block *block, size_t row, size_t tap)
{
    const nnt_direct_conv *conv = block->conv;
    ptrdiff_t offset =
        (ptrdiff_t)row * conv->vertical.filter_step + (ptrdiff_t)tap * conv->horizontal.filter_step;
    return conv->filter + offset + block->channels.first * conv->filter_channel_step +
           block->columns.first * conv->filter_column_step;
}

/* Only the first tap, which is all of a block when a filter is large. */
static nnt_lookahead look_ahead_to(const filter_block *block)
{
    const nnt_direct_conv *conv = block->conv;
    bool by_channel = conv->filter_column_step == 1;
    return (nnt_lookahead){
        .start = filter_at(block, block->rows.first, block->taps.first),
        .rows = by_channel ? block->channels.count : block->columns.count,
        .row_floats = by_channel ? block->columns.count : block->channels.count,
        .row_step = by_channel ? conv->filter_channel_step : conv->filter_column_step,
    };
}

static void pack_block(const filter_block *block)
{
    const nnt_direct_conv *conv = block->conv;
    size_t packed = 0;
    for (size_t row = block->rows.first; row < nnt_range_end(block->rows); row++) {
        for (size_t tap = block->taps.first; tap < nnt_range_end(block->taps); tap++) {
            NNT_ISA_SYMBOL(nnt_panels_pack)
            (&block->panels, packed, block->channels.count, filter_at(block, row, tap),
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
        .ahead = block->ahead,
        .lines_ahead = block->lines_ahead,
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

static filter_block find_block(const direct_plan *plan, size_t task, size_t index)
{
    const nnt_direct_conv *conv = plan->conv;
    size_t channel_blocks = count_blocks(conv->channels, plan->block_channels);
    size_t tap_blocks = count_blocks(conv->horizontal.taps, plan->block_taps);
    return (filter_block){
        .conv = conv,
        .rows = nnt_range_block(index / channel_blocks / tap_blocks * plan->block_rows,
                                plan->block_rows, conv->vertical.taps),
        .taps = nnt_range_block(index / channel_blocks % tap_blocks * plan->block_taps,
                                plan->block_taps, conv->horizontal.taps),
        .channels = nnt_range_block(index % channel_blocks * plan->block_channels,
                                    plan->block_channels, conv->channels),
        .columns = nnt_range_part(conv->columns, NNT_PANEL_WIDTH, task % plan->column_parts,
                                  plan->column_parts),
        .first = index == 0,
        .last = index + 1 == plan->blocks,
        .share = task / plan->column_parts,
        .shares = plan->shares,
    };
}

/* Spreads the fetching of the next block over all the work on this one. */
static size_t lines_per_panel(const direct_plan *plan, const filter_block *block)
{
    size_t tiles = count_blocks(plan->pixels, plan->shares * NNT_TILE_ROWS);
    size_t panels = count_blocks(block->columns.count, NNT_PANEL_WIDTH);
    size_t lines_per_tile = nnt_div_up(nnt_lookahead_lines(block->ahead), tiles);
    return nnt_min(nnt_div_up(lines_per_tile, panels), MAX_LINES_AHEAD);
}

static void run_task(void *context, size_t task, size_t thread)
{
    const direct_plan *plan = context;
    for (size_t i = 0; i < plan->blocks; i++) {
        filter_block block = find_block(plan, task, i);
        size_t depth = block.rows.count * block.taps.count * block.channels.count;
        block.panels =
            nnt_panels_at(plan->scratch + thread * plan->scratch_step, depth, block.columns.count);
        pack_block(&block);

        nnt_lookahead ahead;
        if (!block.last && plan->streamed) {
            filter_block next = find_block(plan, task, i + 1);
            ahead = look_ahead_to(&next);
            block.ahead = &ahead;
            block.lines_ahead = lines_per_panel(plan, &block);
        }
        multiply_block(&block);
    }
}

static size_t max_block_columns(const direct_plan *plan)
{
    bool wide = plan->streamed && plan->conv->filter_column_step == 1;
    size_t at_full_depth = nnt_min(NNT_BLOCK_FLOATS / nnt_max(plan->depth, 1), MAX_BLOCK_COLUMNS);
    return nnt_max(at_full_depth - at_full_depth % NNT_PANEL_WIDTH,
                   wide ? STREAMED_COLUMNS : BLOCK_COLUMNS);
}

/* Dividing the columns is nearly free, while each share of the pixels packs the filter again. */
static void choose_tasks(direct_plan *plan, size_t threads)
{
    size_t columns = plan->conv->columns;
    size_t panels = nnt_div_up(columns, NNT_PANEL_WIDTH);
    plan->column_parts = nnt_div_up(columns, max_block_columns(plan));
    plan->shares = 1;
    uint64_t work = (uint64_t)plan->pixels * (plan->depth + 1) * nnt_div_up(columns, VEC_LANES);
    if (threads == 1 || work < (uint64_t)MIN_TASK_WORK * threads)
        return;

    size_t possible_rounds = plan->pixels / (SHARE_PIXELS * threads);
    if (possible_rounds > 0)
        plan->shares =
            threads * nnt_min(nnt_div_up(TASKS_PER_THREAD, plan->column_parts), possible_rounds);
    else if (panels >= 2 * threads)
        plan->column_parts = nnt_min(nnt_round_up(plan->column_parts, threads), panels);
    else
        plan->shares = threads;
}

static void choose_blocks(direct_plan *plan)
{
    const nnt_direct_conv *conv = plan->conv;
    size_t panels = nnt_div_up(nnt_div_up(conv->columns, NNT_PANEL_WIDTH), plan->column_parts);
    size_t depth = NNT_BLOCK_FLOATS / (panels * NNT_PANEL_WIDTH);
    plan->block_channels = nnt_even_block(conv->channels, depth);
    depth /= plan->block_channels;
    plan->block_taps = nnt_even_block(conv->horizontal.taps, depth);
    depth /= plan->block_taps;
    plan->block_rows = nnt_even_block(conv->vertical.taps, depth);
    plan->blocks = count_blocks(conv->vertical.taps, plan->block_rows) *
                   count_blocks(conv->horizontal.taps, plan->block_taps) *
                   count_blocks(conv->channels, plan->block_channels);
}

void NNT_ISA_SYMBOL(nnt_direct_conv_run)(const nnt_workers *workers, const nnt_direct_conv *conv)
{
    size_t pixels = conv->batch * conv->vertical.outputs * conv->horizontal.outputs;
    size_t depth = conv->vertical.taps * conv->horizontal.taps * conv->channels;
    if (pixels == 0 || conv->columns == 0)
        return;

    direct_plan plan = {
        .conv = conv,
        .pixels = pixels,
        .depth = depth,
        .streamed = pixels <= FEW_PIXELS && depth * conv->columns > LARGE_FILTER,
        .scratch = workers->scratch,
        .scratch_step = NNT_ISA_SYMBOL(nnt_direct_conv_scratch)(depth, conv->columns, 1),
    };
    choose_tasks(&plan, nnt_pool_threads(workers->pool));
    choose_blocks(&plan);
    nnt_pool_run(workers->pool, plan.shares * plan.column_parts, run_task, &plan);
}

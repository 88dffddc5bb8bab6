/* Chooses the blocking that winograd_plan.h describes, and leads the threads through it. */
#include "engine/kernels/simd/winograd_plan.h"

enum {
    /* Up to this many weights a filter is small: transformed, it takes 2.3 MiB. */
    SMALL_FILTER = 9 * 128 * 128,
    /* The most floats in the transformed inputs of a thread's own chunk, and of a shared one. */
    OWN_INPUTS = 36 * 64 * 64,
    SHARED_INPUTS = 36 * 64 * 512,
    /* A thread's own chunk is a whole number of register tiles. */
    OWN_CHUNK = 24,
    /* Where there are few chunks, shorter ones divide more evenly among the threads. */
    SHORT_CHUNK = 16,
    LINE_FLOATS = 16,
};

static const nnt_winograd_scheme *choose_scheme(const nnt_window *window)
{
    if (window->in_h == 2 && window->in_w == 2 && window->out_h == 2 && window->out_w == 2 &&
        window->pad_top == 1 && window->pad_left == 1)
        return &NNT_ISA_SYMBOL(nnt_winograd_padded_2x2);
    return &NNT_ISA_SYMBOL(nnt_winograd_4x4);
}

static nnt_tiled_images tiled(size_t height, size_t width, size_t channels)
{
    return (nnt_tiled_images){.height = height, .width = width, .channels = channels};
}

/* The input gradient is a convolution too, of dy with the filter turned around. */
static void choose_tiles(nnt_winograd_plan *plan, const nnt_window *window, nnt_conv_pass pass)
{
    nnt_tiled_images x = tiled(window->in_h, window->in_w, window->in_c);
    nnt_tiled_images y = tiled(window->out_h, window->out_w, window->out_c);
    bool backward = pass == NNT_CONV_GRAD_INPUT;
    ptrdiff_t top = (ptrdiff_t)window->pad_top;
    ptrdiff_t left = (ptrdiff_t)window->pad_left;
    /* A scheme may leave out of its patch a border that it knows to be padding. */
    size_t reach = plan->scheme->output_size + NNT_WINOGRAD_TAPS - 1;
    ptrdiff_t border = (ptrdiff_t)(reach - plan->scheme->input_size) / 2;
    plan->in = backward ? y : x;
    plan->in.top = border + (backward ? top - (NNT_WINOGRAD_TAPS - 1) : -top);
    plan->in.left = border + (backward ? left - (NNT_WINOGRAD_TAPS - 1) : -left);
    plan->in.patch_size = plan->scheme->input_size;
    plan->in.patch_step = plan->scheme->output_size;
    plan->out = backward ? x : y;
    plan->out.patch_size = plan->scheme->output_size;
    plan->out.patch_step = plan->scheme->output_size;

    plan->points = plan->scheme->points * plan->scheme->points;
    plan->tiles_down = nnt_div_up(plan->out.height, plan->out.patch_step);
    plan->tiles_across = nnt_div_up(plan->out.width, plan->out.patch_step);
    plan->tiles = window->batch * plan->tiles_down * plan->tiles_across;
    plan->groups = nnt_div_up(plan->in.channels, NNT_WINOGRAD_GROUP);
    plan->panels = nnt_div_up(plan->out.channels, NNT_WINOGRAD_PANEL);
}

static void choose_chunks(nnt_winograd_plan *plan, nnt_conv_pass pass, size_t threads)
{
    size_t tile_floats = plan->points * plan->groups * NNT_WINOGRAD_GROUP;
    size_t weights = plan->in.channels * plan->out.channels * NNT_WINOGRAD_TAPS * NNT_WINOGRAD_TAPS;
    plan->shares_chunks = weights > SMALL_FILTER || plan->tiles < threads * OWN_CHUNK ||
                          tile_floats * OWN_CHUNK > OWN_INPUTS;

    size_t most = (plan->shares_chunks ? SHARED_INPUTS : OWN_INPUTS) / tile_floats;
    most = nnt_min(nnt_max(most, 1), NNT_WINOGRAD_MAX_CHUNK);
    if (plan->shares_chunks)
        plan->chunk_tiles = nnt_even_block(plan->tiles, most);
    else if (pass == NNT_CONV_GRAD_FILTER)
        plan->chunk_tiles = nnt_min(most, plan->tiles / threads);
    else
        plan->chunk_tiles = plan->tiles < 4 * threads * OWN_CHUNK ? SHORT_CHUNK : OWN_CHUNK;
    plan->chunks = nnt_div_up(plan->tiles, plan->chunk_tiles);
}

/* An odd number of cache lines, so that the points of a patch fall in different cache sets. */
static size_t point_step(size_t rows, size_t row_floats)
{
    return (nnt_div_up(rows * row_floats, LINE_FLOATS) | 1) * LINE_FLOATS;
}

static void lay_out_scratch(nnt_winograd_plan *plan, nnt_conv_pass pass, size_t threads)
{
    bool gradient = pass == NNT_CONV_GRAD_FILTER;
    size_t channels = nnt_min(plan->in.channels, NNT_WINOGRAD_GROUP);
    plan->input_step = point_step(plan->chunk_tiles, NNT_WINOGRAD_GROUP);
    plan->b_step = point_step(gradient ? plan->chunk_tiles : channels, NNT_WINOGRAD_PANEL);
    plan->c_step = point_step(gradient ? channels : plan->chunk_tiles, NNT_WINOGRAD_PANEL);
    plan->thread_floats = plan->points * (plan->b_step + plan->c_step);

    size_t inputs = plan->groups * plan->points * plan->input_step;
    if (plan->shares_chunks) {
        plan->shared_floats = inputs;
        return;
    }
    plan->thread_floats += inputs;
    size_t weights = plan->in.channels * plan->out.channels * NNT_WINOGRAD_TAPS * NNT_WINOGRAD_TAPS;
    if (gradient) /* A copy of the gradient for each thread but the first. */
        plan->shared_floats = nnt_round_up((threads - 1) * weights, LINE_FLOATS);
    else /* The transformed filter. */
        plan->shared_floats = plan->panels * plan->groups * plan->points * plan->b_step;
}

nnt_winograd_plan NNT_ISA_SYMBOL(nnt_winograd_plan_for)(const nnt_window *window,
                                                        nnt_conv_pass pass, size_t threads)
{
    nnt_winograd_plan plan = {.scheme = choose_scheme(window)};
    choose_tiles(&plan, window, pass);
    choose_chunks(&plan, pass, threads);
    lay_out_scratch(&plan, pass, threads);
    return plan;
}

/* A bit for each of `size` positions from `start` on that is below `limit` and not negative. */
static unsigned inside_bits(ptrdiff_t start, size_t size, size_t limit)
{
    size_t first = nnt_min(nnt_steps_over(-start, 1), size);
    size_t end = nnt_min(nnt_steps_over((ptrdiff_t)limit - start, 1), size);
    return (1U << end) - (1U << first);
}

static nnt_patch patch_of_tile(const nnt_winograd_plan *plan, const nnt_tiled_images *images,
                               size_t tile)
{
    size_t tile_row = tile / plan->tiles_across;
    size_t image = tile_row / plan->tiles_down;
    ptrdiff_t top = images->top + (ptrdiff_t)(tile_row % plan->tiles_down * images->patch_step);
    ptrdiff_t left = images->left + (ptrdiff_t)(tile % plan->tiles_across * images->patch_step);
    ptrdiff_t column_step = (ptrdiff_t)images->channels;
    ptrdiff_t row_step = (ptrdiff_t)images->width * column_step;
    return (nnt_patch){
        .offset = ((ptrdiff_t)(image * images->height) + top) * row_step + left * column_step,
        .row_step = row_step,
        .column_step = column_step,
        .rows = inside_bits(top, images->patch_size, images->height),
        .columns = inside_bits(left, images->patch_size, images->width),
    };
}

typedef struct {
    const nnt_winograd_plan *plan;
    const float *x;
    float *scratch;
    size_t shares;
    nnt_winograd_panel_fn *run;
    const void *context;
    /* Where chunks are shared, the present one. */
    size_t chunk;
    nnt_patch outputs[NNT_WINOGRAD_MAX_CHUNK];
} panel_walk;

static nnt_winograd_chunk find_chunk(const panel_walk *walk, size_t index, size_t thread)
{
    const nnt_winograd_plan *plan = walk->plan;
    float *b = walk->scratch + plan->shared_floats + thread * plan->thread_floats;
    float *c = b + plan->points * plan->b_step;
    return (nnt_winograd_chunk){
        .tiles = nnt_range_block(index * plan->chunk_tiles, plan->chunk_tiles, plan->tiles),
        .inputs = plan->shares_chunks ? walk->scratch : c + plan->points * plan->c_step,
        .b = {b, plan->b_step},
        .c = {c, plan->c_step},
        .outputs = walk->outputs,
        .first = index == 0,
    };
}

static void find_outputs(const nnt_winograd_plan *plan, nnt_range tiles, nnt_patch *outputs)
{
    for (size_t i = 0; i < tiles.count; i++)
        outputs[i] = patch_of_tile(plan, &plan->out, tiles.first + i);
}

static void transform_inputs(const panel_walk *walk, const nnt_winograd_chunk *chunk,
                             nnt_range rows)
{
    const nnt_winograd_plan *plan = walk->plan;
    for (size_t row = rows.first; row < nnt_range_end(rows); row++) {
        nnt_patch patch = patch_of_tile(plan, &plan->in, chunk->tiles.first + row);
        for (size_t group = 0; group < plan->groups; group++) {
            nnt_range channels = nnt_winograd_group(plan, group);
            nnt_point_matrices to = nnt_winograd_inputs(plan, chunk, group);
            plan->scheme->input(walk->x + channels.first, &patch, channels.count,
                                to.data + row * NNT_WINOGRAD_GROUP, to.step);
        }
    }
}

static void run_own_chunks(void *context, size_t share, size_t thread)
{
    const panel_walk *walk = context;
    const nnt_winograd_plan *plan = walk->plan;
    nnt_patch outputs[NNT_WINOGRAD_MAX_CHUNK];
    nnt_range chunks = nnt_range_part(plan->chunks, 1, share, walk->shares);
    for (size_t i = chunks.first; i < nnt_range_end(chunks); i++) {
        nnt_winograd_chunk chunk = find_chunk(walk, i, thread);
        chunk.outputs = outputs;
        chunk.share = share;
        chunk.first = i == chunks.first;
        find_outputs(plan, chunk.tiles, outputs);
        transform_inputs(walk, &chunk, (nnt_range){0, chunk.tiles.count});
        for (size_t panel = 0; panel < plan->panels; panel++)
            walk->run(walk->context, &chunk, panel);
    }
}

static void transform_shared_inputs(void *context, size_t part, size_t thread)
{
    const panel_walk *walk = context;
    nnt_winograd_chunk chunk = find_chunk(walk, walk->chunk, thread);
    transform_inputs(walk, &chunk, nnt_range_part(chunk.tiles.count, 1, part, walk->shares));
}

static void run_shared_panel(void *context, size_t panel, size_t thread)
{
    const panel_walk *walk = context;
    nnt_winograd_chunk chunk = find_chunk(walk, walk->chunk, thread);
    walk->run(walk->context, &chunk, panel);
}

void NNT_ISA_SYMBOL(nnt_winograd_each_panel)(const nnt_workers *workers,
                                             const nnt_winograd_plan *plan, const float *x,
                                             size_t shares, nnt_winograd_panel_fn *run,
                                             const void *context)
{
    panel_walk walk = {
        .plan = plan,
        .x = x,
        .scratch = workers->scratch,
        .shares = shares,
        .run = run,
        .context = context,
    };
    if (!plan->shares_chunks) {
        nnt_pool_run(workers->pool, shares, run_own_chunks, &walk);
        return;
    }
    walk.shares = 2 * nnt_pool_threads(workers->pool);
    for (; walk.chunk < plan->chunks; walk.chunk++) {
        find_outputs(plan, find_chunk(&walk, walk.chunk, 0).tiles, walk.outputs);
        nnt_pool_run(workers->pool, walk.shares, transform_shared_inputs, &walk);
        nnt_pool_run(workers->pool, plan->panels, run_shared_panel, &walk);
    }
}

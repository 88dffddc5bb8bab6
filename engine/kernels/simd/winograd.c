/* The three passes of a convolution by Winograd's method, in the blocks of winograd_plan.h.
 *
 * At each point, the forward pass and the input gradient multiply tiles by channels with channels
 * by columns. The filter gradient multiplies channels by tiles with tiles by columns, and is
 * transformed back after each chunk, so that it never exists at four times its size. */
#include "engine/kernels/simd/winograd.h"

#include "engine/kernels/simd/groups.h"
#include "engine/kernels/simd/winograd_plan.h"

enum {
    TAPS = NNT_WINOGRAD_TAPS * NNT_WINOGRAD_TAPS,
    /* Transforming a vector takes as long as this many multiply-adds for each of its points. */
    IMAGE_TRANSFORM_COST = 8,
    FILTER_TRANSFORM_COST = 12,
    MIN_CHANNELS = 16,
};

typedef struct {
    nnt_winograd_plan plan;
    const float *filter;
    bool backward;      /* The filter is turned around, and its channels are the columns. */
    float *transformed; /* All the blocks of a small filter. */
    const float *bias;
    bool relu;
    float *y;
} convolution;

/* The rows of the filter that hold one block, as they lie in memory. */
static nnt_patch_list filter_block(const convolution *conv, size_t group, size_t panel,
                                   nnt_patch *patches)
{
    const nnt_winograd_plan *plan = &conv->plan;
    nnt_range channels = nnt_winograd_group(plan, group);
    nnt_range columns = nnt_winograd_panel(plan, panel);
    nnt_range rows = conv->backward ? columns : channels;
    nnt_range along = conv->backward ? channels : columns;
    size_t row_step = conv->backward ? plan->in.channels : plan->out.channels;
    nnt_winograd_tap_patches(plan->in.channels * plan->out.channels, row_step, rows.count, patches);
    return (nnt_patch_list){conv->filter + rows.first * row_step + along.first, patches, rows.count,
                            along.count};
}

/* Copies one tap of up to a vector of rows, at `lanes` channels from `first` on, transposed. */
VEC_INLINE void transpose_tap(const nnt_patch_list *block, nnt_range rows, size_t tap, size_t first,
                              size_t lanes, float *to)
{
    vec square[VEC_LANES];
    const float *from = block->tensor + (ptrdiff_t)tap * block->patches->column_step + first;
    VEC_UNROLL
    for (size_t i = 0; i < VEC_LANES; i++) {
        square[i] = vec_zero();
        if (i < rows.count)
            square[i] = vec_load_upto(from + block->patches[rows.first + i].offset, lanes);
    }
    vec_transpose(square);
    VEC_UNROLL
    for (size_t i = 0; i < VEC_LANES; i++)
        vec_store(to + i * TAPS * NNT_WINOGRAD_PANEL, square[i]);
}

static void transform_turned_block(const convolution *conv, const nnt_patch_list *block,
                                   nnt_point_matrices to)
{
    _Alignas(64) float turned[VEC_LANES][TAPS][NNT_WINOGRAD_PANEL];
    nnt_patch patch;
    nnt_winograd_tap_patches(NNT_WINOGRAD_PANEL, 0, 1, &patch);
    for (size_t first = 0; first < block->channels; first += VEC_LANES) {
        size_t lanes = nnt_min(block->channels - first, VEC_LANES);
        for (size_t tap = 0; tap < TAPS; tap++) {
            for (size_t row = 0; row < block->count; row += VEC_LANES)
                transpose_tap(block, nnt_range_block(row, VEC_LANES, block->count), tap, first,
                              lanes, &turned[0][TAPS - 1 - tap][row]);
        }
        for (size_t i = 0; i < lanes; i++)
            conv->plan.scheme->filter(turned[i][0], &patch, block->count,
                                      to.data + (first + i) * NNT_WINOGRAD_PANEL, to.step);
    }
}

static void transform_block(const convolution *conv, size_t group, size_t panel,
                            nnt_point_matrices to)
{
    nnt_patch patches[NNT_WINOGRAD_GROUP];
    nnt_patch_list block = filter_block(conv, group, panel, patches);
    if (conv->backward) {
        transform_turned_block(conv, &block, to);
        return;
    }
    for (size_t row = 0; row < block.count; row++)
        conv->plan.scheme->filter(block.tensor, &patches[row], block.channels,
                                  to.data + row * NNT_WINOGRAD_PANEL, to.step);
}

static nnt_point_matrices transformed_block(const convolution *conv, size_t group, size_t panel)
{
    const nnt_winograd_plan *plan = &conv->plan;
    size_t index = panel * plan->groups + group;
    return (nnt_point_matrices){conv->transformed + index * plan->points * plan->b_step,
                                plan->b_step};
}

static void transform_small_filter(void *context, size_t panel, size_t thread)
{
    (void)thread;
    const convolution *conv = context;
    for (size_t group = 0; group < conv->plan.groups; group++)
        transform_block(conv, group, panel, transformed_block(conv, group, panel));
}

static void convolve_panel(const void *context, const nnt_winograd_chunk *chunk, size_t panel)
{
    const convolution *conv = context;
    const nnt_winograd_plan *plan = &conv->plan;
    nnt_range columns = nnt_winograd_panel(plan, panel);
    float *y = conv->y + columns.first;
    for (size_t group = 0; group < plan->groups; group++) {
        nnt_point_products products = {
            .points = plan->points,
            .rows = chunk->tiles.count,
            .depth = nnt_winograd_group(plan, group).count,
            .a = nnt_winograd_inputs(plan, chunk, group),
            .b = plan->shares_chunks ? chunk->b : transformed_block(conv, group, panel),
            .c = chunk->c,
            .accumulate = group > 0,
        };
        if (plan->shares_chunks)
            transform_block(conv, group, panel, chunk->b);

        nnt_patch next[NNT_WINOGRAD_GROUP];
        if (group + 1 == plan->groups)
            products.ahead[0] =
                (nnt_patch_list){y, chunk->outputs, chunk->tiles.count, columns.count};
        else if (plan->shares_chunks)
            products.ahead[0] = filter_block(conv, group + 1, panel, next);
        NNT_ISA_SYMBOL(nnt_winograd_multiply)(&products);
    }

    nnt_patch_finish finish = {.bias = conv->bias ? conv->bias + columns.first : NULL,
                               .relu = conv->relu};
    for (size_t row = 0; row < chunk->tiles.count; row++)
        plan->scheme->output(chunk->c.data + row * NNT_WINOGRAD_PANEL, chunk->c.step, columns.count,
                             y, &chunk->outputs[row], &finish);
}

static nnt_winograd_plan plan_for(const nnt_workers *workers, const nnt_window *window,
                                  nnt_conv_pass pass)
{
    return NNT_ISA_SYMBOL(nnt_winograd_plan_for)(window, pass, nnt_pool_threads(workers->pool));
}

static void convolve(const nnt_workers *workers, convolution *conv, const float *x)
{
    const nnt_winograd_plan *plan = &conv->plan;
    if (!plan->shares_chunks) {
        conv->transformed = workers->scratch;
        nnt_pool_run(workers->pool, plan->panels, transform_small_filter, conv);
    }
    NNT_ISA_SYMBOL(nnt_winograd_each_panel)(workers, plan, x, plan->chunks, convolve_panel, conv);
}

static void winograd_forward(const nnt_workers *workers, const nnt_window *window, const float *x,
                             const float *filter, const float *bias, bool relu, float *y)
{
    convolution conv = {
        .plan = plan_for(workers, window, NNT_CONV_FORWARD),
        .filter = filter,
        .bias = bias,
        .relu = relu,
        .y = y,
    };
    convolve(workers, &conv, x);
}

static void winograd_grad_input(const nnt_workers *workers, const nnt_window *window,
                                const float *dy, const float *filter, float *dx)
{
    convolution conv = {
        .plan = plan_for(workers, window, NNT_CONV_GRAD_INPUT),
        .filter = filter,
        .backward = true,
        .y = dx,
    };
    convolve(workers, &conv, dy);
}

typedef struct {
    nnt_winograd_plan plan;
    size_t weights;
    const float *dy;
    float *dfilter;
    float *copies; /* One gradient for each share but the first. */
} filter_gradient;

static void add_panel_gradient(const void *context, const nnt_winograd_chunk *chunk, size_t panel)
{
    const filter_gradient *gradient = context;
    const nnt_winograd_plan *plan = &gradient->plan;
    nnt_range columns = nnt_winograd_panel(plan, panel);
    for (size_t row = 0; row < chunk->tiles.count; row++)
        plan->scheme->output_transposed(gradient->dy + columns.first, &chunk->outputs[row],
                                        columns.count, chunk->b.data + row * NNT_WINOGRAD_PANEL,
                                        chunk->b.step);

    float *dfilter = gradient->dfilter;
    if (chunk->share > 0)
        dfilter = gradient->copies + (chunk->share - 1) * gradient->weights;
    nnt_patch taps[NNT_WINOGRAD_GROUP];
    nnt_winograd_tap_patches(gradient->weights / TAPS, plan->out.channels, NNT_WINOGRAD_GROUP,
                             taps);
    nnt_patch_finish finish = {.accumulate = !chunk->first};
    for (size_t group = 0; group < plan->groups; group++) {
        nnt_range channels = nnt_winograd_group(plan, group);
        float *block = dfilter + channels.first * plan->out.channels + columns.first;
        nnt_point_products products = {
            .points = plan->points,
            .rows = channels.count,
            .depth = chunk->tiles.count,
            .a = nnt_winograd_inputs(plan, chunk, group),
            .b = chunk->b,
            .c = chunk->c,
            .a_transposed = true,
            .ahead = {{block, taps, channels.count, columns.count}},
        };
        if (group + 1 == plan->groups && panel + 1 < plan->panels)
            products.ahead[1] =
                (nnt_patch_list){gradient->dy + nnt_range_end(columns), chunk->outputs,
                                 chunk->tiles.count, nnt_winograd_panel(plan, panel + 1).count};
        NNT_ISA_SYMBOL(nnt_winograd_multiply)(&products);
        for (size_t row = 0; row < channels.count; row++)
            plan->scheme->filter_transposed(chunk->c.data + row * NNT_WINOGRAD_PANEL, chunk->c.step,
                                            columns.count, block, &taps[row], &finish);
    }
}

static void winograd_grad_filter(const nnt_workers *workers, const nnt_window *window,
                                 const float *x, const float *dy, float *dfilter)
{
    filter_gradient gradient = {
        .plan = plan_for(workers, window, NNT_CONV_GRAD_FILTER),
        .weights = TAPS * window->in_c * window->out_c,
        .dy = dy,
        .dfilter = dfilter,
        .copies = workers->scratch,
    };
    size_t shares = gradient.plan.shares_chunks ? 1 : nnt_pool_threads(workers->pool);
    NNT_ISA_SYMBOL(nnt_winograd_each_panel)
    (workers, &gradient.plan, x, shares, add_panel_gradient, &gradient);
    for (size_t share = 1; share < shares; share++) {
        const float *copy = gradient.copies + (share - 1) * gradient.weights;
        NNT_ISA_SYMBOL(nnt_span).add(gradient.weights, dfilter, copy, dfilter);
    }
}

static size_t winograd_scratch(const nnt_window *window, nnt_conv_pass pass, size_t threads)
{
    nnt_winograd_plan plan = NNT_ISA_SYMBOL(nnt_winograd_plan_for)(window, pass, threads);
    return (plan.shared_floats + threads * plan.thread_floats) * sizeof(float);
}

/* The pairs of an output and a tap that meet inside the image. */
static double pairs_inside(nnt_conv_axis axis)
{
    size_t pairs = 0;
    for (size_t tap = 0; tap < axis.taps; tap++)
        pairs += nnt_conv_span_of_tap(&axis, tap).outputs.count;
    return (double)pairs;
}

/* Costs are in multiply-adds for each pair of an input and an output channel. */
bool NNT_ISA_SYMBOL(nnt_winograd_pays)(const nnt_window *window, nnt_conv_pass pass)
{
    if (window->kernel_h != NNT_WINOGRAD_TAPS || window->kernel_w != NNT_WINOGRAD_TAPS ||
        window->stride_h != 1 || window->stride_w != 1 || window->dilation_h != 1 ||
        window->dilation_w != 1 || nnt_min(window->in_c, window->out_c) < MIN_CHANNELS)
        return false;

    nnt_winograd_plan plan = NNT_ISA_SYMBOL(nnt_winograd_plan_for)(window, pass, 1);
    double transforms = 1 / (double)window->in_c + 1 / (double)window->out_c;
    double tiles = (double)plan.tiles * (1 + IMAGE_TRANSFORM_COST * transforms);
    double filters = FILTER_TRANSFORM_COST * (double)(plan.shares_chunks ? plan.chunks : 1);
    double direct = (double)window->batch * pairs_inside(nnt_conv_vertical(window)) *
                    pairs_inside(nnt_conv_horizontal(window));
    return (double)plan.points * (tiles + filters) < direct;
}

const nnt_conv_kernels NNT_ISA_SYMBOL(nnt_winograd_conv) = {
    .scratch = winograd_scratch,
    .forward = winograd_forward,
    .grad_input = winograd_grad_input,
    .grad_filter = winograd_grad_filter,
};

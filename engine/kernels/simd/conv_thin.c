/* Convolutions of a few channels, with vectors along the pixels instead of the channels.
 *
 * Images are cut into patches of about PATCH_CELLS outputs, which are split into the planes of
 * conv_planes.h, worked on in cache, and merged back. Each row of a plane ends in a halo, the
 * further cells that the window reaches, so a patch is one long run however narrow its image is.
 *
 * Padding is stored as zeros here. A NaN or an infinity in the filter or in dy may therefore reach
 * a few more results than it strictly should. */
#include "engine/kernels/simd/conv_thin.h"

#include <string.h>

#include "engine/kernels/simd/conv_planes.h"

enum {
    MAX_CHANNELS = 8,
    /* These bound the table of terms and the scratch. */
    MAX_TAPS = 49,
    MAX_PHASES = 4,
    MAX_HALO = 12,
    /* On a smaller image, the halo and the last run would be most of the work. */
    MIN_PIXELS = 64,
    PATCH_CELLS = 1024,
    MAX_PATCH_WIDTH = 128,
    TASKS_PER_THREAD = 4,
};

typedef struct thin_plan thin_plan;

/* One patch, in cells, and the scratch of the thread that has it. */
typedef struct {
    size_t task, image;
    nnt_range rows, columns;
    nnt_planes x, y;
    float *buffer;
} thin_patch;

struct thin_plan {
    const nnt_window *window;
    size_t halo_h, halo_w;
    size_t height, width; /* Of an image, in cells. */
    size_t patch_height, patch_width, patches, tasks;
    size_t pitch, plane_step;
    size_t x_planes, thread_floats, filter_floats;

    /* The input gradient has a sum for each phase; phase i's terms end at term_ends[i]. */
    nnt_plane_term terms[MAX_TAPS * MAX_CHANNELS];
    size_t term_ends[MAX_PHASES];

    void (*run_patch)(const thin_plan *plan, const thin_patch *patch);
    const float *x, *dy, *filter, *bias;
    bool relu;
    float *result, *scratch;
};

static size_t halo(size_t kernel, size_t dilation, size_t stride)
{
    return (kernel - 1) * dilation / stride;
}

bool NNT_ISA_SYMBOL(nnt_conv_is_thin)(const nnt_window *window)
{
    return window->in_c <= MAX_CHANNELS && window->out_c <= MAX_CHANNELS &&
           window->kernel_h * window->kernel_w <= MAX_TAPS && window->stride_h <= MAX_PHASES &&
           window->stride_w <= MAX_PHASES / window->stride_h &&
           halo(window->kernel_h, window->dilation_h, window->stride_h) <= MAX_HALO &&
           halo(window->kernel_w, window->dilation_w, window->stride_w) <= MAX_HALO &&
           window->out_h * window->out_w >= MIN_PIXELS;
}

static void plan_patches(thin_plan *plan, const nnt_window *window, nnt_conv_pass pass,
                         size_t threads)
{
    *plan = (thin_plan){
        .window = window,
        .halo_h = halo(window->kernel_h, window->dilation_h, window->stride_h),
        .halo_w = halo(window->kernel_w, window->dilation_w, window->stride_w),
        .height = window->out_h,
        .width = window->out_w,
        .x_planes = window->stride_h * window->stride_w * window->in_c,
        .filter_floats = window->kernel_h * window->kernel_w * window->in_c * window->out_c,
    };
    if (pass == NNT_CONV_GRAD_INPUT) {
        plan->height = nnt_div_up(window->pad_top + window->in_h, window->stride_h);
        plan->width = nnt_div_up(window->pad_left + window->in_w, window->stride_w);
    }
    size_t max_width = nnt_max(MAX_PATCH_WIDTH, PATCH_CELLS / (plan->height + plan->halo_h + 1));
    plan->patch_width = nnt_even_block(plan->width, max_width);
    plan->pitch = plan->patch_width + plan->halo_w;
    plan->patch_height = nnt_even_block(plan->height, PATCH_CELLS / plan->pitch);
    plan->patches = window->batch * nnt_div_up(plan->height, plan->patch_height) *
                    nnt_div_up(plan->width, plan->patch_width);
    plan->tasks = nnt_min(plan->patches, threads * TASKS_PER_THREAD);

    /* An odd number of cache lines, so that the planes fall in different sets. */
    size_t cells = (plan->patch_height + plan->halo_h) * plan->pitch + (size_t)2 * NNT_PLANE_RUN;
    plan->plane_step = nnt_round_up(cells, 32) + 16;
    size_t buffer_planes = nnt_max(window->stride_w * window->in_c, window->out_c);
    plan->thread_floats = (plan->x_planes + window->out_c + buffer_planes) * plan->plane_step;
}

/* After the threads' planes, each task of the filter gradient has its own copy of the result. */
static size_t thin_scratch(const nnt_window *window, nnt_conv_pass pass, size_t threads)
{
    thin_plan plan;
    plan_patches(&plan, window, pass, threads);
    size_t copies = pass == NNT_CONV_GRAD_FILTER ? plan.tasks : 0;
    return (threads * plan.thread_floats + copies * plan.filter_floats) * sizeof(float);
}

/* Where a tap falls: in which pixel of a cell, and how many cells after its output. */
typedef struct {
    size_t phase, shift;
} tap_place;

static tap_place place_tap(const thin_plan *plan, size_t tap)
{
    const nnt_window *window = plan->window;
    size_t down = tap / window->kernel_w * window->dilation_h;
    size_t across = tap % window->kernel_w * window->dilation_w;
    return (tap_place){
        .phase = down % window->stride_h * window->stride_w + across % window->stride_w,
        .shift = down / window->stride_h * plan->pitch + across / window->stride_w,
    };
}

/* The terms that lead from x to y. Those of one channel are together, for the cache's sake. */
static void list_forward_terms(thin_plan *plan)
{
    const nnt_window *window = plan->window;
    size_t taps = window->kernel_h * window->kernel_w;
    for (size_t tap = 0; tap < taps; tap++) {
        tap_place place = place_tap(plan, tap);
        for (size_t channel = 0; channel < window->in_c; channel++) {
            size_t plane = place.phase * window->in_c + channel;
            plan->terms[channel * taps + tap] = (nnt_plane_term){
                .plane = (uint32_t)(plane * plan->plane_step + place.shift),
                .weight = (uint32_t)((tap * window->in_c + channel) * window->out_c),
            };
        }
    }
    plan->term_ends[0] = taps * window->in_c;
}

/* The terms that lead from dy, whose patch has its halo before it, to each phase of dx. */
static void list_backward_terms(thin_plan *plan)
{
    const nnt_window *window = plan->window;
    size_t origin = plan->halo_h * plan->pitch + plan->halo_w;
    size_t count = 0;
    for (size_t phase = 0; phase < window->stride_h * window->stride_w; phase++) {
        for (size_t tap = 0; tap < window->kernel_h * window->kernel_w; tap++) {
            tap_place place = place_tap(plan, tap);
            for (size_t channel = 0; place.phase == phase && channel < window->out_c; channel++) {
                plan->terms[count++] = (nnt_plane_term){
                    .plane = (uint32_t)(channel * plan->plane_step + origin - place.shift),
                    .weight = (uint32_t)(tap * window->in_c * window->out_c + channel),
                };
            }
        }
        plan->term_ends[phase] = count;
    }
}

static nnt_patch patch_of_x(const nnt_window *window, const thin_patch *patch)
{
    return (nnt_patch){
        .height = window->in_h,
        .width = window->in_w,
        .channels = window->in_c,
        .stride_h = window->stride_h,
        .stride_w = window->stride_w,
        .top = (ptrdiff_t)(patch->rows.first * window->stride_h) - (ptrdiff_t)window->pad_top,
        .left = (ptrdiff_t)(patch->columns.first * window->stride_w) - (ptrdiff_t)window->pad_left,
        .rows = patch->rows.count,
        .columns = patch->columns.count,
    };
}

static nnt_patch patch_of_y(const nnt_window *window, const thin_patch *patch)
{
    return (nnt_patch){
        .height = window->out_h,
        .width = window->out_w,
        .channels = window->out_c,
        .stride_h = 1,
        .stride_w = 1,
        .top = (ptrdiff_t)patch->rows.first,
        .left = (ptrdiff_t)patch->columns.first,
        .rows = patch->rows.count,
        .columns = patch->columns.count,
    };
}

static size_t image_offset(const nnt_patch *patch, size_t image)
{
    return image * patch->height * patch->width * patch->channels;
}

/* Splits the patch of x with its halo, and returns the sum that makes y from it. */
static nnt_plane_sum load_x(const thin_plan *plan, const thin_patch *patch)
{
    nnt_patch x = patch_of_x(plan->window, patch);
    x.rows += plan->halo_h;
    x.columns += plan->halo_w;
    const float *image = plan->x + image_offset(&x, patch->image);
    NNT_ISA_SYMBOL(nnt_planes_split)(&patch->x, &x, image, patch->buffer);
    return (nnt_plane_sum){
        .terms = plan->terms,
        .term_count = plan->term_ends[0],
        .outputs = plan->window->out_c,
        .weight_step = 1,
        .cells = patch->rows.count * plan->pitch,
    };
}

static void forward_patch(const thin_plan *plan, const thin_patch *patch)
{
    nnt_plane_sum sum = load_x(plan, patch);
    NNT_ISA_SYMBOL(nnt_planes_combine)
    (&sum, patch->x.data, plan->filter, plan->bias, plan->relu, &patch->y);
    nnt_patch y = patch_of_y(plan->window, patch);
    float *image = plan->result + image_offset(&y, patch->image);
    NNT_ISA_SYMBOL(nnt_planes_merge)(&patch->y, &y, image, patch->buffer);
}

static void grad_filter_patch(const thin_plan *plan, const thin_patch *patch)
{
    nnt_plane_sum sum = load_x(plan, patch);
    nnt_patch dy = patch_of_y(plan->window, patch);
    const float *image = plan->dy + image_offset(&dy, patch->image);
    NNT_ISA_SYMBOL(nnt_planes_split)(&patch->y, &dy, image, patch->buffer);
    float *copy = plan->result + patch->task * plan->filter_floats;
    NNT_ISA_SYMBOL(nnt_planes_correlate)(&sum, patch->x.data, &patch->y, copy);
}

static void grad_input_patch(const thin_plan *plan, const thin_patch *patch)
{
    const nnt_window *window = plan->window;
    nnt_patch dy = patch_of_y(window, patch);
    dy.top -= (ptrdiff_t)plan->halo_h;
    dy.left -= (ptrdiff_t)plan->halo_w;
    dy.rows += plan->halo_h;
    dy.columns += plan->halo_w;
    const float *dy_image = plan->dy + image_offset(&dy, patch->image);
    NNT_ISA_SYMBOL(nnt_planes_split)(&patch->y, &dy, dy_image, patch->buffer);

    nnt_planes out = patch->x;
    for (size_t phase = 0; phase < window->stride_h * window->stride_w; phase++) {
        size_t first = phase > 0 ? plan->term_ends[phase - 1] : 0;
        nnt_plane_sum sum = {
            .terms = plan->terms + first,
            .term_count = plan->term_ends[phase] - first,
            .outputs = window->in_c,
            .weight_step = window->out_c,
            .cells = patch->rows.count * plan->pitch,
        };
        NNT_ISA_SYMBOL(nnt_planes_combine)(&sum, patch->y.data, plan->filter, NULL, false, &out);
        out.data += window->in_c * out.plane_step;
    }

    nnt_patch dx = patch_of_x(window, patch);
    float *dx_image = plan->result + image_offset(&dx, patch->image);
    NNT_ISA_SYMBOL(nnt_planes_merge)(&patch->x, &dx, dx_image, patch->buffer);
}

static thin_patch find_patch(const thin_plan *plan, size_t index)
{
    size_t across = nnt_div_up(plan->width, plan->patch_width);
    size_t down = nnt_div_up(plan->height, plan->patch_height);
    size_t top = index / across % down * plan->patch_height;
    return (thin_patch){
        .image = index / across / down,
        .rows = nnt_range_block(top, plan->patch_height, plan->height),
        .columns =
            nnt_range_block(index % across * plan->patch_width, plan->patch_width, plan->width),
    };
}

/* The part of x, or of dx, that a patch will need. */
static nnt_lookahead look_ahead_to(const thin_plan *plan, size_t index)
{
    thin_patch patch = find_patch(plan, index);
    nnt_patch x = patch_of_x(plan->window, &patch);
    x.rows += plan->halo_h;
    const float *images = plan->x ? plan->x : plan->result;
    return NNT_ISA_SYMBOL(nnt_patch_lookahead)(&x, images + image_offset(&x, patch.image));
}

static void run_task(void *context, size_t task, size_t thread)
{
    const thin_plan *plan = context;
    float *x = plan->scratch + thread * plan->thread_floats;
    float *y = x + plan->x_planes * plan->plane_step;
    nnt_range patches = nnt_range_part(plan->patches, 1, task, plan->tasks);
    for (size_t i = patches.first; i < nnt_range_end(patches); i++) {
        nnt_lookahead ahead = {0};
        if (i + 1 < nnt_range_end(patches))
            ahead = look_ahead_to(plan, i + 1);

        thin_patch patch = find_patch(plan, i);
        patch.task = task;
        patch.x = (nnt_planes){x, plan->pitch, plan->plane_step, &ahead};
        patch.y = (nnt_planes){y, plan->pitch, plan->plane_step, &ahead};
        patch.buffer = y + plan->window->out_c * plan->plane_step;
        plan->run_patch(plan, &patch);
    }
}

static void thin_forward(const nnt_workers *workers, const nnt_window *window, const float *x,
                         const float *filter, const float *bias, bool relu, float *y)
{
    thin_plan plan;
    plan_patches(&plan, window, NNT_CONV_FORWARD, nnt_pool_threads(workers->pool));
    list_forward_terms(&plan);
    plan.run_patch = forward_patch;
    plan.x = x;
    plan.filter = filter;
    plan.bias = bias;
    plan.relu = relu;
    plan.result = y;
    plan.scratch = workers->scratch;
    nnt_pool_run(workers->pool, plan.tasks, run_task, &plan);
}

static void thin_grad_input(const nnt_workers *workers, const nnt_window *window, const float *dy,
                            const float *filter, float *dx)
{
    thin_plan plan;
    plan_patches(&plan, window, NNT_CONV_GRAD_INPUT, nnt_pool_threads(workers->pool));
    list_backward_terms(&plan);
    plan.run_patch = grad_input_patch;
    plan.dy = dy;
    plan.filter = filter;
    plan.result = dx;
    plan.scratch = workers->scratch;
    nnt_pool_run(workers->pool, plan.tasks, run_task, &plan);
}

static void thin_grad_filter(const nnt_workers *workers, const nnt_window *window, const float *x,
                             const float *dy, float *dfilter)
{
    size_t threads = nnt_pool_threads(workers->pool);
    thin_plan plan;
    plan_patches(&plan, window, NNT_CONV_GRAD_FILTER, threads);
    list_forward_terms(&plan);
    plan.run_patch = grad_filter_patch;
    plan.x = x;
    plan.dy = dy;
    plan.scratch = workers->scratch;
    plan.result = plan.scratch + threads * plan.thread_floats;
    memset(plan.result, 0, plan.tasks * plan.filter_floats * sizeof(float));
    nnt_pool_run(workers->pool, plan.tasks, run_task, &plan);

    memset(dfilter, 0, plan.filter_floats * sizeof(float));
    for (size_t task = 0; task < plan.tasks; task++) {
        for (size_t i = 0; i < plan.filter_floats; i++)
            dfilter[i] += plan.result[task * plan.filter_floats + i];
    }
}

const nnt_conv_kernels NNT_ISA_SYMBOL(nnt_thin_conv) = {
    .scratch = thin_scratch,
    .forward = thin_forward,
    .grad_input = thin_grad_input,
    .grad_filter = thin_grad_filter,
};

/* How one pass of a convolution is cut up for Winograd's method, and what its passes share.
 *
 * The outputs are cut into tiles, which go a chunk at a time. The inputs of a chunk are transformed
 * once. Then each panel of columns meets them a group of channels at a time, so that the other two
 * operands of the products, some 150 KiB each, stay in the second-level cache.
 *
 * With a small filter, each thread takes whole chunks and shares only the filter. A large filter
 * would take four times its size once transformed, so there the threads share a chunk, divide its
 * panels, and transform each block of the filter just before they use it. */
#pragma once

#include "engine/kernels/conv.h"
#include "engine/kernels/simd/conv_axis.h"
#include "engine/kernels/simd/winograd_product.h"

enum {
    NNT_WINOGRAD_MAX_CHUNK = 64,
};

/* The images on one side of the pass. The patch of the first tile starts at (top, left). */
typedef struct {
    size_t height, width, channels;
    ptrdiff_t top, left;
    size_t patch_size, patch_step;
} nnt_tiled_images;

typedef struct {
    const nnt_winograd_scheme *scheme;
    size_t points; /* Over both axes. */
    nnt_tiled_images in, out;
    size_t tiles_down, tiles_across, tiles;
    size_t groups, panels;
    bool shares_chunks;
    size_t chunk_tiles, chunks;
    /* Floats from one point to the next. */
    size_t input_step, b_step, c_step;
    /* Scratch is the shared part, then each thread's: b, c and, unless shared, a chunk's inputs. */
    size_t shared_floats, thread_floats;
} nnt_winograd_plan;

/* A chunk whose inputs are transformed, and the scratch of the thread that works on it. */
typedef struct {
    nnt_range tiles;
    float *inputs;
    nnt_point_matrices b, c;
    const nnt_patch *outputs; /* One for each tile. */
    size_t share;             /* Chunks of the same share are never worked on at once. */
    bool first;               /* In its share. */
} nnt_winograd_chunk;

typedef void nnt_winograd_panel_fn(const void *context, const nnt_winograd_chunk *chunk,
                                   size_t panel);

nnt_winograd_plan NNT_ISA_SYMBOL(nnt_winograd_plan_for)(const nnt_window *window,
                                                        nnt_conv_pass pass, size_t threads);

/* Calls `run` for each panel of each chunk of `x`. Chunks that are not shared are dealt into
 * `shares` runs, each of them one task. */
void NNT_ISA_SYMBOL(nnt_winograd_each_panel)(const nnt_workers *workers,
                                             const nnt_winograd_plan *plan, const float *x,
                                             size_t shares, nnt_winograd_panel_fn *run,
                                             const void *context);

static inline nnt_range nnt_winograd_group(const nnt_winograd_plan *plan, size_t group)
{
    return nnt_range_block(group * NNT_WINOGRAD_GROUP, NNT_WINOGRAD_GROUP, plan->in.channels);
}

static inline nnt_range nnt_winograd_panel(const nnt_winograd_plan *plan, size_t panel)
{
    return nnt_range_block(panel * NNT_WINOGRAD_PANEL, NNT_WINOGRAD_PANEL, plan->out.channels);
}

/* A row for each tile. */
static inline nnt_point_matrices nnt_winograd_inputs(const nnt_winograd_plan *plan,
                                                     const nnt_winograd_chunk *chunk, size_t group)
{
    return (nnt_point_matrices){chunk->inputs + group * plan->points * plan->input_step,
                                plan->input_step};
}

/* The taps of `count` rows of a filter, whose taps are `tap_step` floats apart. */
static inline void nnt_winograd_tap_patches(size_t tap_step, size_t row_step, size_t count,
                                            nnt_patch *patches)
{
    unsigned all = (1U << NNT_WINOGRAD_TAPS) - 1;
    for (size_t row = 0; row < count; row++) {
        patches[row] =
            (nnt_patch){(ptrdiff_t)(row * row_step), (ptrdiff_t)(NNT_WINOGRAD_TAPS * tap_step),
                        (ptrdiff_t)tap_step, all, all};
    }
}

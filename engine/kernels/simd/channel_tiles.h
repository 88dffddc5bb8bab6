/* How the channel kernels walk [rows, channels].
 *
 * A task takes one tile: a slab of rows by a panel of channels, narrow enough that its values for
 * each channel fit on the stack and in the first cache. It goes through the tile in runs of
 * consecutive floats. A run is one row of the panel or, with few channels, several rows folded
 * together, so that 3 or 6 channels fill vectors as well as 64 do. */
#pragma once

#include <string.h>

#include "engine/kernels/simd/tasks.h"
#include "engine/kernels/simd/vec.h"

enum {
    LONGEST_RUN = 1024,
    SHORTEST_RUN = 64,
};

typedef struct {
    size_t rows, channels;
    size_t fold; /* Rows in a run. */
    size_t slabs, panels;
} tiling;

typedef struct {
    size_t slab;
    size_t first_channel, channels;
    size_t start, end;  /* Offsets of the tile's first float, and past its last. */
    size_t run, stride; /* Floats in a run, and from one run to the next. */
} tile;

/* A value for each float of a run. */
typedef struct {
    _Alignas(64) float at[LONGEST_RUN];
} run_values;

static inline tiling tiling_of(size_t rows, size_t channels, size_t threads)
{
    size_t fold = 1;
    for (size_t run = channels; 2 * run <= LONGEST_RUN && 2 * fold <= rows; run *= 2) {
        if (run >= SHORTEST_RUN && run % VEC_LANES == 0)
            break;
        fold *= 2;
    }
    size_t panels = nnt_div_up(channels, LONGEST_RUN);
    size_t slabs = nnt_div_up(streaming_tasks(rows * channels, threads), nnt_max(panels, 1));
    return (tiling){
        .rows = rows,
        .channels = channels,
        .fold = fold,
        .slabs = nnt_min(slabs, nnt_div_up(rows, fold)),
        .panels = panels,
    };
}

static inline size_t tile_count(const tiling *t)
{
    return t->slabs * t->panels;
}

static inline tile tile_of(const tiling *t, size_t task)
{
    size_t slab = task / t->panels;
    size_t runs = nnt_div_up(t->rows, t->fold);
    size_t first_row = part_start(runs, t->slabs, slab) * t->fold;
    size_t end_row = nnt_min(part_start(runs, t->slabs, slab + 1) * t->fold, t->rows);
    size_t first_channel = task % t->panels * LONGEST_RUN;
    size_t channels = nnt_min(LONGEST_RUN, t->channels - first_channel);
    return (tile){
        .slab = slab,
        .first_channel = first_channel,
        .channels = channels,
        .start = first_row * t->channels + first_channel,
        .end = (end_row - 1) * t->channels + first_channel + channels,
        .run = t->fold * channels,
        .stride = t->fold * t->channels,
    };
}

/* The last run is short when the rows do not fold evenly. */
static inline size_t run_length(const tile *t, size_t offset)
{
    return nnt_min(t->run, t->end - offset);
}

/* Repeats the values of the tile's channels, at the start of `values`, along the rest of a run. */
static inline void repeat_along_run(const tile *t, run_values *values)
{
    for (size_t filled = t->channels; filled < t->run; filled *= 2)
        memcpy(&values->at[filled], values->at, filled * sizeof(float));
}

static inline void spread_along_run(const tile *t, const float *per_channel, run_values *values)
{
    memcpy(values->at, &per_channel[t->first_channel], t->channels * sizeof(float));
    repeat_along_run(t, values);
}

/* Placement: a pure function from lifetimes and sizes to offsets in one arena. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum {
    NNT_ALIGNMENT_BYTES = 64
};

typedef struct {
    size_t size_bytes; /* A multiple of the alignment. */
    size_t first;      /* The first and last nodes during which it is alive. */
    size_t last;
    size_t offset; /* The result. */
} nnt_block;

/* The most that is alive at once, which no placement can beat, and when it first is. */
typedef struct {
    size_t size_bytes;
    size_t moment;
} nnt_live_peak;

/* Looks at the moments before `moments`. No block may last beyond that one. */
int nnt_find_live_peak(const nnt_block *blocks, size_t count, size_t moments, nnt_live_peak *peak,
                       nnt_error *err);

/* Blocks that are alive together get separate bytes. Sets `*total_bytes` to the highest end. */
int nnt_place_blocks(nnt_block *blocks, size_t count, size_t *total_bytes, nnt_error *err);

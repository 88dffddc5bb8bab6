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

/* Blocks that are alive together get separate bytes. Sets `*total_bytes` to the highest end. */
int nnt_place_blocks(nnt_block *blocks, size_t count, size_t *total_bytes, nnt_error *err);

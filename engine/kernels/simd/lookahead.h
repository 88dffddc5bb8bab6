/* Fetches the next block of an operand from memory a few lines at a time, in between arithmetic on
 * the present one. Packing or copying a block would otherwise spend most of its time waiting. */
#pragma once

#include <stddef.h>

#include "base/checked.h"

enum {
    NNT_LINE_FLOATS = 16,
};

/* `rows` runs of `row_floats`, each `row_step` floats after the last. All zeros is nothing. */
typedef struct {
    const float *start;
    size_t rows, row_floats, row_step;
    size_t row, done;
} nnt_lookahead;

static inline size_t nnt_lookahead_lines(const nnt_lookahead *ahead)
{
    return ahead->rows * (ahead->row_floats / NNT_LINE_FLOATS + 2);
}

static inline void nnt_lookahead_fetch(nnt_lookahead *ahead, size_t lines)
{
    size_t row = ahead->row;
    size_t done = ahead->done;
    for (; lines > 0 && row < ahead->rows; lines--) {
        /* A row need not start on a line, so its last float is asked for too. */
        size_t offset = nnt_min(done, ahead->row_floats - 1);
        __builtin_prefetch(ahead->start + row * ahead->row_step + offset, 0, 2);
        done += NNT_LINE_FLOATS;
        if (offset + 1 == ahead->row_floats) {
            row++;
            done = 0;
        }
    }
    ahead->row = row;
    ahead->done = done;
}

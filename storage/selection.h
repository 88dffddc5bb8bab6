/* Which of a dataset's samples a job uses. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "storage/store.h"

/* A run stores the bytes before `members` as they are, so their layout never changes and has no
 * padding. Until it ends, the bits of `members` follow them. All zeros stand for the first samples
 * of a dataset, as many as the run fixed. */
typedef struct {
    uint64_t last_id;      /* Samples that were appended later are left out. */
    double held_out_share; /* 0 takes every sample. */
    uint64_t held_out;     /* 1 takes the samples of that share, and 0 the others. */
    nnt_blob members;      /* Unless empty, a bit for each id, counting back from `last_id`. */
} nnt_sample_selection;

enum {
    NNT_SELECTION_HEAD_BYTES = offsetof(nnt_sample_selection, members)
};

/* The size of `members` for a range of ids. */
static inline size_t nnt_selection_bytes(uint64_t first_id, uint64_t last_id)
{
    return (size_t)((last_id - first_id) / CHAR_BIT + 1);
}

static inline void nnt_selection_mark(uint8_t *members, uint64_t last_id, uint64_t id)
{
    members[(last_id - id) / CHAR_BIT] |= (uint8_t)(1U << (last_id - id) % CHAR_BIT);
}

static inline bool nnt_selection_is_marked(const nnt_sample_selection *selection, uint64_t id)
{
    const uint8_t *members = selection->members.data;
    uint64_t bit = selection->last_id - id;
    return bit / CHAR_BIT < selection->members.size_bytes &&
           (members[bit / CHAR_BIT] >> bit % CHAR_BIT & 1);
}

/* Places blocks one by one, each in the smallest gap that its lifetime leaves free. Largest first
 * is a good order, but no order is always best, so others are tried while there is much to gain. */
#include "engine/plan/place.h"

#include <stdint.h>
#include <string.h>

#include "base/alloc.h"
#include "base/checked.h"

enum {
    CLOSE_ENOUGH = 100, /* A waste of one part in so many ends the search. */
    MAX_ATTEMPTS = 96,
    MAX_PAIRS = 1 << 23, /* Of blocks, over all attempts: some tens of milliseconds. */
};

typedef struct {
    nnt_block *block;
    double priority;
    size_t best_offset;
} entry;

typedef struct {
    entry *order;
    nnt_block *placed; /* Copies, by offset. */
    size_t count;
    size_t least_bytes; /* The most that is alive at once. */
    size_t best_bytes;
} search;

typedef double priority_fn(const nnt_block *block);

static double by_size(const nnt_block *block)
{
    return (double)block->size_bytes;
}

static double by_lifetime(const nnt_block *block)
{
    return (double)(block->last - block->first + 1);
}

static double by_area(const nnt_block *block)
{
    return by_size(block) * by_lifetime(block);
}

static priority_fn *const priorities[] = {by_size, by_lifetime, by_area};

static int compare_entries(const void *left, const void *right)
{
    const entry *a = left;
    const entry *b = right;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    return a->block < b->block ? -1 : 1;
}

static size_t find_gap(const nnt_block *placed, size_t count, const nnt_block *block)
{
    size_t best = SIZE_MAX;
    size_t best_bytes = SIZE_MAX;
    size_t free_from = 0;
    for (const nnt_block *other = placed; other < placed + count; other++) {
        if (other->last < block->first || other->first > block->last)
            continue;
        size_t gap_bytes = other->offset > free_from ? other->offset - free_from : 0;
        if (gap_bytes >= block->size_bytes && gap_bytes < best_bytes) {
            best = free_from;
            best_bytes = gap_bytes;
        }
        free_from = nnt_max(free_from, other->offset + other->size_bytes);
    }
    return best == SIZE_MAX ? free_from : best;
}

/* Returns the highest end, or SIZE_MAX if that overflows. */
static size_t place_in_order(const search *s)
{
    size_t total_bytes = 0;
    for (size_t i = 0; i < s->count; i++) {
        nnt_block *block = s->order[i].block;
        block->offset = find_gap(s->placed, i, block);
        size_t end;
        if (!nnt_checked_add(block->offset, block->size_bytes, &end))
            return SIZE_MAX;
        total_bytes = nnt_max(total_bytes, end);

        size_t slot = i;
        while (slot > 0 && s->placed[slot - 1].offset > block->offset)
            slot--;
        memmove(&s->placed[slot + 1], &s->placed[slot], (i - slot) * sizeof *s->placed);
        s->placed[slot] = *block;
    }
    return total_bytes;
}

static bool is_close_enough(const search *s)
{
    return s->best_bytes - s->least_bytes <= s->least_bytes / CLOSE_ENOUGH;
}

/* The blocks that stick out above the live peak get an earlier turn in the next attempt. */
static void attempt(search *s)
{
    qsort(s->order, s->count, sizeof *s->order, compare_entries);
    size_t total_bytes = place_in_order(s);
    for (entry *e = s->order; e < s->order + s->count; e++) {
        if (total_bytes < s->best_bytes)
            e->best_offset = e->block->offset;
        if (e->block->offset + e->block->size_bytes > s->least_bytes)
            e->priority *= 2;
    }
    s->best_bytes = nnt_min(s->best_bytes, total_bytes);
}

int nnt_find_live_peak(const nnt_block *blocks, size_t count, size_t moments, nnt_live_peak *peak,
                       nnt_error *err)
{
    NNT_AUTO_FREE size_t *change = nnt_calloc(moments + 2, sizeof *change);
    if (!change)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        change[blocks[i].first] += blocks[i].size_bytes;
        change[blocks[i].last + 1] -= blocks[i].size_bytes;
    }
    *peak = (nnt_live_peak){0};
    size_t live_bytes = 0;
    for (size_t moment = 0; moment < moments; moment++) {
        live_bytes += change[moment];
        if (live_bytes > peak->size_bytes)
            *peak = (nnt_live_peak){live_bytes, moment};
    }
    return 0;
}

static void try_orders(search *s)
{
    size_t attempts = nnt_min(MAX_ATTEMPTS, MAX_PAIRS / (s->count + 1) / (s->count + 1));
    size_t rounds = nnt_max(1, attempts / NNT_COUNT(priorities));
    size_t made = 0;
    for (size_t p = 0; p < NNT_COUNT(priorities); p++) {
        for (entry *e = s->order; e < s->order + s->count; e++)
            e->priority = priorities[p](e->block);
        for (size_t round = 0; round < rounds; round++) {
            attempt(s);
            if (is_close_enough(s) || ++made >= attempts)
                return;
        }
    }
}

int nnt_place_blocks(nnt_block *blocks, size_t count, size_t *total_bytes, nnt_error *err)
{
    NNT_AUTO_FREE entry *order = nnt_calloc(count, sizeof *order);
    NNT_AUTO_FREE nnt_block *placed = nnt_calloc(count, sizeof *placed);
    if (!order || !placed)
        return nnt_fail_memory(err);
    size_t moments = 0;
    for (size_t i = 0; i < count; i++) {
        order[i].block = &blocks[i];
        moments = nnt_max(moments, blocks[i].last + 1);
    }
    nnt_live_peak peak;
    NNT_TRY(nnt_find_live_peak(blocks, count, moments, &peak, err));

    search s = {order, placed, count, .least_bytes = peak.size_bytes, .best_bytes = SIZE_MAX};
    try_orders(&s);
    if (s.best_bytes == SIZE_MAX)
        return nnt_fail(err, -ENOMEM, "the step's tensors do not fit the address space");
    for (size_t i = 0; i < count; i++)
        order[i].block->offset = order[i].best_offset;
    *total_bytes = s.best_bytes;
    return 0;
}

/* Places the largest blocks first, each in the smallest gap that its lifetime leaves free. */
#include "engine/plan/place.h"

#include <stdint.h>
#include <string.h>

#include "base/alloc.h"
#include "base/checked.h"

static int compare_largest_first(const void *left, const void *right)
{
    const nnt_block *a = *(nnt_block *const *)left;
    const nnt_block *b = *(nnt_block *const *)right;
    if (a->size_bytes != b->size_bytes)
        return a->size_bytes > b->size_bytes ? -1 : 1;
    return a < b ? -1 : 1;
}

/* `placed` is in order of offset. */
static size_t find_gap(nnt_block *const *placed, size_t count, const nnt_block *block)
{
    size_t best = SIZE_MAX;
    size_t best_bytes = SIZE_MAX;
    size_t free_from = 0;
    for (size_t i = 0; i < count; i++) {
        const nnt_block *other = placed[i];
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

int nnt_place_blocks(nnt_block *blocks, size_t count, size_t *total_bytes, nnt_error *err)
{
    NNT_AUTO_FREE nnt_block **order = nnt_calloc(count, sizeof *order);
    if (!order)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        order[i] = &blocks[i];
    qsort(order, count, sizeof *order, compare_largest_first);

    /* As in an insertion sort, the front of `order` becomes the placed blocks by offset. */
    size_t total = 0;
    for (size_t placed = 0; placed < count; placed++) {
        nnt_block *block = order[placed];
        block->offset = find_gap(order, placed, block);
        size_t end;
        if (!nnt_checked_add(block->offset, block->size_bytes, &end))
            return nnt_fail(err, -ENOMEM, "the step's tensors do not fit the address space");
        total = nnt_max(total, end);

        size_t slot = placed;
        for (; slot > 0 && order[slot - 1]->offset > block->offset; slot--)
            order[slot] = order[slot - 1];
        order[slot] = block;
    }
    *total_bytes = total;
    return 0;
}

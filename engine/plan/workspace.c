/* Gives buffers their addresses during a rehearsal. Large ones fill the workspace from the bottom
 * and small ones from the top, so that small ones seldom split the space that a large one needs.
 * When nothing is free, the neighbouring buffers that cost least for each byte and for how long
 * they can stay away are evicted together, so that eviction always makes usable room. */
#include "engine/plan/rehearsal.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"

enum {
    LARGE_SHARE = 16, /* A large buffer is at least this fraction of the workspace. */
    APPRAISALS = 4,   /* Costs are estimates; a choice is checked at most so often. */
};

/* Present buffers `first` to `end` - 1, with the gaps around them. */
typedef struct {
    size_t first;
    size_t end;
} window;

static size_t window_start(const nnt_rehearsal *r, window w)
{
    return w.first ? r->present[w.first - 1]->offset + r->present[w.first - 1]->size_bytes : 0;
}

static size_t window_bytes(const nnt_rehearsal *r, window w)
{
    size_t limit = r->room->workspace_bytes / NNT_PAGE_BYTES * NNT_PAGE_BYTES;
    return (w.end < r->n_present ? r->present[w.end]->offset : limit) - window_start(r, w);
}

static size_t place_of(const nnt_rehearsal *r, const nnt_buffer *buffer)
{
    size_t low = 0;
    size_t high = r->n_present;
    while (r->present[low] != buffer) {
        size_t middle = (low + high) / 2;
        if (r->present[middle]->offset <= buffer->offset)
            low = middle;
        else
            high = middle;
    }
    return low;
}

void nnt_workspace_release(nnt_rehearsal *r, nnt_buffer *buffer, nnt_presence becomes)
{
    size_t place = place_of(r, buffer);
    r->n_present--;
    memmove(&r->present[place], &r->present[place + 1], (r->n_present - place) * sizeof buffer);
    buffer->presence = becomes;
}

void nnt_workspace_inherit(nnt_rehearsal *r, nnt_buffer *buffer, nnt_buffer *heir)
{
    r->present[place_of(r, buffer)] = heir;
    heir->offset = buffer->offset;
    heir->stay = buffer->stay;
    heir->presence = NNT_PRESENT;
    buffer->presence = NNT_DEAD;
}

static void evict(nnt_rehearsal *r, nnt_buffer *buffer)
{
    bool drop = nnt_buffer_appraise(r, buffer);
    if (!drop && !buffer->in_file)
        nnt_transfers_add_write(r, buffer);
    nnt_workspace_release(r, buffer, NNT_SWAPPED);
    if (drop)
        nnt_buffer_drop(r, buffer);
}

void nnt_workspace_evict_all(nnt_rehearsal *r)
{
    while (r->n_present)
        evict(r, r->present[r->n_present - 1]);
}

static double burden(const nnt_rehearsal *r, const nnt_buffer *buffer)
{
    size_t wait = buffer->needed_at > r->now && !buffer->pins ? buffer->needed_at - r->now : 0;
    return buffer->cost / ((double)wait + 0.25);
}

static bool find_cheapest(const nnt_rehearsal *r, size_t size_bytes, window *best)
{
    double best_score = INFINITY;
    double sum = 0;
    window w = {0, 0};
    while (w.end < r->n_present) {
        const nnt_buffer *next = r->present[w.end++];
        sum = next->locked ? 0 : sum + burden(r, next);
        if (next->locked)
            w.first = w.end;
        for (; w.first < w.end && window_bytes(r, w) >= size_bytes; w.first++) {
            double score = sum / (double)window_bytes(r, w);
            if (score < best_score && window_bytes(r, (window){w.first + 1, w.end}) < size_bytes) {
                best_score = score;
                *best = w;
            }
            sum -= burden(r, r->present[w.first]);
        }
    }
    return isfinite(best_score);
}

/* Returns whether the window costs about what was thought. */
static bool confirm(const nnt_rehearsal *r, window w)
{
    double before = 0;
    double after = 0;
    for (size_t i = w.first; i < w.end; i++) {
        before += burden(r, r->present[i]);
        nnt_buffer_appraise(r, r->present[i]);
        after += burden(r, r->present[i]);
    }
    return after <= 1.25 * before;
}

static bool make_gap(nnt_rehearsal *r, size_t size_bytes, size_t *gap)
{
    window w = {0, 0};
    for (size_t tries = 0; tries < APPRAISALS; tries++) {
        if (!find_cheapest(r, size_bytes, &w))
            return false;
        if (confirm(r, w))
            break;
    }
    while (w.end > w.first)
        evict(r, r->present[--w.end]);
    *gap = w.first;
    return true;
}

static bool find_gap(const nnt_rehearsal *r, size_t size_bytes, bool from_top, size_t *gap)
{
    for (size_t i = 0; i <= r->n_present; i++) {
        *gap = from_top ? r->n_present - i : i;
        if (window_bytes(r, (window){*gap, *gap}) >= size_bytes)
            return true;
    }
    return false;
}

static void start_stay(nnt_rehearsal *r, nnt_buffer *buffer, nnt_stay_kind kind, const char *layer)
{
    nnt_agenda *agenda = r->agenda;
    if (nnt_reserve(&agenda->stays, &r->stays_capacity, agenda->n_stays + 1, sizeof(nnt_stay)) <
        0) {
        r->out_of_memory = true;
        return;
    }
    buffer->stay = agenda->n_stays++;
    nnt_block block = {buffer->size_bytes, agenda->n_runs, agenda->n_runs, buffer->offset};
    agenda->stays[buffer->stay] = (nnt_stay){block, kind, layer};
}

bool nnt_workspace_admit(nnt_rehearsal *r, nnt_buffer *buffer, nnt_stay_kind kind,
                         const char *layer)
{
    bool small = buffer->size_bytes < r->room->workspace_bytes / LARGE_SHARE;
    size_t gap;
    if (!find_gap(r, buffer->size_bytes, small, &gap) && !make_gap(r, buffer->size_bytes, &gap))
        return false;
    window w = {gap, gap};
    buffer->offset = window_start(r, w) + (small ? window_bytes(r, w) - buffer->size_bytes : 0);
    memmove(&r->present[gap + 1], &r->present[gap], (r->n_present++ - gap) * sizeof buffer);
    r->present[gap] = buffer;
    buffer->presence = NNT_PRESENT;
    buffer->locked = true;
    start_stay(r, buffer, kind, layer);
    return true;
}

void nnt_workspace_touch(nnt_rehearsal *r, const nnt_buffer *buffer)
{
    size_t *pages = r->page_free_before + buffer->offset / NNT_PAGE_BYTES;
    for (size_t page = 0; page < buffer->size_bytes / NNT_PAGE_BYTES; page++)
        pages[page] = r->agenda->n_runs + 1;
    if (!r->out_of_memory)
        r->agenda->stays[buffer->stay].block.last = r->agenda->n_runs;
}

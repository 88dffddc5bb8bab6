/* Decides when each transfer starts, and which ones a run waits for. One thread does them in order,
 * so transfers that share memory or a place in the file need only be in the right order. */
#include "engine/plan/rehearsal.h"

#include <string.h>

#include "base/checked.h"

static void add(nnt_rehearsal *r, const nnt_buffer *buffer, bool write, size_t before_run)
{
    nnt_agenda *agenda = r->agenda;
    if (nnt_reserve(&agenda->transfers, &r->transfers_capacity, agenda->n_transfers + 1,
                    sizeof(nnt_transfer)) < 0) {
        r->out_of_memory = true;
        return;
    }
    agenda->transfers[agenda->n_transfers++] = (nnt_transfer){
        buffer->tensor, write, buffer->offset, buffer->size_bytes, buffer->file_offset, before_run,
    };
}

void nnt_transfers_add_write(nnt_rehearsal *r, nnt_buffer *buffer)
{
    if (!buffer->tensor->variable) {
        buffer->file_offset = r->agenda->file_bytes;
        r->agenda->file_bytes += buffer->size_bytes;
    }
    buffer->in_file = true;
    buffer->written_before = buffer->made_before;
    add(r, buffer, true, buffer->made_before);
}

static size_t lookahead_limit(const nnt_rehearsal *r)
{
    const nnt_run *runs = r->agenda->runs;
    size_t run = r->agenda->n_runs;
    for (size_t layers = 0; run > r->last_read_before && layers < r->room->lookahead;) {
        run--;
        layers += run == 0 || strcmp(runs[run - 1].node->layer, runs[run].node->layer) != 0;
    }
    return r->room->lookahead ? run : 0;
}

/* Reads keep the order in which they are needed, so that none holds up a more urgent one. */
void nnt_transfers_add_read(nnt_rehearsal *r, const nnt_buffer *buffer)
{
    size_t before_run = nnt_max(buffer->written_before, r->last_read_before);
    before_run = nnt_max(before_run, lookahead_limit(r));
    const size_t *pages = r->page_free_before + buffer->offset / NNT_PAGE_BYTES;
    for (size_t page = 0; page < buffer->size_bytes / NNT_PAGE_BYTES; page++)
        before_run = nnt_max(before_run, pages[page]);
    r->last_read_before = before_run;
    add(r, buffer, false, before_run);
    if (!r->out_of_memory)
        r->agenda->stays[buffer->stay].block.first = before_run;
}

/* A counting sort, which keeps the order of decision among transfers that start together. */
static int sort_transfers(nnt_agenda *agenda, nnt_error *err)
{
    NNT_AUTO_FREE size_t *starts = nnt_calloc(agenda->n_runs + 2, sizeof *starts);
    NNT_AUTO_FREE nnt_transfer *sorted = nnt_calloc(agenda->n_transfers, sizeof *sorted);
    if (!starts || !sorted)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < agenda->n_transfers; i++)
        starts[agenda->transfers[i].before_run + 1]++;
    for (size_t run = 0; run < agenda->n_runs; run++) {
        starts[run + 1] += starts[run];
        agenda->runs[run].issued = starts[run + 1];
    }
    for (size_t i = 0; i < agenda->n_transfers; i++)
        sorted[starts[agenda->transfers[i].before_run]++] = agenda->transfers[i];
    free(agenda->transfers);
    agenda->transfers = NNT_MOVE(sorted);
    return 0;
}

/* How many transfers must have ended before a page may be read, and before it may be written. */
typedef struct {
    size_t readable;
    size_t writable;
} page_state;

static size_t await_range(const page_state *pages, size_t offset, size_t size_bytes, bool write)
{
    size_t awaited = 0;
    if (offset == NNT_NOT_IN_WORKSPACE)
        return 0;
    for (size_t at = offset; at < offset + size_bytes; at += NNT_PAGE_BYTES) {
        const page_state *page = &pages[at / NNT_PAGE_BYTES];
        awaited = nnt_max(awaited, write ? page->writable : page->readable);
    }
    return awaited;
}

static void find_awaited(nnt_run *run, const page_state *pages)
{
    size_t count = run->node->n_inputs + run->node->n_outputs;
    run->awaited = await_range(pages, run->offsets[count], run->scratch_bytes, true);
    for (size_t i = 0; i < count; i++) {
        const nnt_tensor *operand = nnt_node_operand(run->node, i);
        size_t size_bytes = operand ? nnt_type_bytes(&operand->type) : 0;
        run->awaited = nnt_max(run->awaited, await_range(pages, run->offsets[i], size_bytes,
                                                         nnt_node_writes(run->node, i)));
    }
}

int nnt_transfers_finish(nnt_rehearsal *r, nnt_error *err)
{
    nnt_agenda *agenda = r->agenda;
    NNT_TRY(sort_transfers(agenda, err));
    NNT_AUTO_FREE page_state *pages =
        nnt_calloc(r->room->workspace_bytes / NNT_PAGE_BYTES, sizeof *pages);
    if (!pages)
        return nnt_fail_memory(err);
    size_t issued = 0;
    for (nnt_run *run = agenda->runs; run < agenda->runs + agenda->n_runs; run++) {
        while (issued < run->issued) {
            const nnt_transfer *t = &agenda->transfers[issued++];
            for (size_t at = t->offset; at < t->offset + t->size_bytes; at += NNT_PAGE_BYTES) {
                page_state *page = &pages[at / NNT_PAGE_BYTES];
                *page = (page_state){t->write ? page->readable : issued, issued};
            }
        }
        find_awaited(run, pages);
    }
    return 0;
}

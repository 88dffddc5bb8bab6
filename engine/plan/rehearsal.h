/* The state that the parts of nnt_squeeze share. It rehearses the step: it walks the nodes, gives
 * their operands addresses, and evicts what is cheapest to get back whenever the workspace is full.
 * Unlike a cache, it knows every future use. */
#pragma once

#include "engine/plan/squeeze.h"

#define NNT_NEVER SIZE_MAX

typedef enum {
    NNT_UNBORN,
    NNT_FIXED, /* A resident variable. */
    NNT_PRESENT,
    NNT_SWAPPED,
    NNT_DROPPED, /* To be recomputed. It keeps its producer's inputs obtainable until then. */
    NNT_DEAD,
} nnt_presence;

/* The memory behind a tensor and its views, or behind a temporary. Times are node positions. */
typedef struct {
    const nnt_tensor *tensor; /* NULL for a temporary. */
    size_t size_bytes;
    size_t born;
    size_t *uses;
    size_t n_uses;
    size_t used; /* How many of them are past. */

    nnt_presence presence;
    size_t needed_at; /* By a node, or by something dropped that is made from it. */
    size_t offset;
    size_t stay;
    bool locked;   /* An operand of the run being placed. */
    unsigned pins; /* Waiting for a run whose other inputs are being remade: not to be dropped. */
    double cost;   /* Of getting it back: an estimate while present, and settled once dropped. */

    size_t made_before; /* The run that follows the one that last wrote it. */
    bool in_file;
    uint64_t file_offset;
    size_t written_before;
} nnt_buffer;

typedef struct {
    const nnt_graph *graph;
    const nnt_room *room;
    bool may_drop;
    nnt_region region;
    nnt_buffer *buffers; /* By tensor id. */
    double *node_costs;
    size_t now;

    nnt_buffer **present; /* By offset. */
    size_t n_present;
    size_t *page_free_before; /* The first run from which nothing earlier touches the page. */
    size_t last_read_before;

    nnt_agenda *agenda;
    size_t runs_capacity, transfers_capacity, stays_capacity;
    bool out_of_memory;
} nnt_rehearsal;

/* buffers.c: what is needed when, and at what cost. */

int nnt_rehearsal_survey(nnt_rehearsal *r, nnt_error *err);
nnt_buffer *nnt_buffer_of(const nnt_rehearsal *r, const nnt_tensor *tensor);
void nnt_buffer_find_need(const nnt_rehearsal *r, nnt_buffer *buffer);

/* Sets the cost of evicting a present buffer, and returns whether dropping it is the cheaper way.
 */
bool nnt_buffer_appraise(const nnt_rehearsal *r, nnt_buffer *buffer);

/* Notes that a buffer which has left the workspace is to be recomputed. */
void nnt_buffer_drop(const nnt_rehearsal *r, nnt_buffer *buffer);

/* workspace.c: who is where. */

/* Gives the buffer an address, evicting others if it must. Fails if locked ones are in the way. */
bool nnt_workspace_admit(nnt_rehearsal *r, nnt_buffer *buffer, nnt_stay_kind kind,
                         const char *layer);

/* Lets `heir` take over the memory of `buffer`, which dies. */
void nnt_workspace_inherit(nnt_rehearsal *r, nnt_buffer *buffer, nnt_buffer *heir);

void nnt_workspace_release(nnt_rehearsal *r, nnt_buffer *buffer, nnt_presence becomes);
void nnt_workspace_evict_all(nnt_rehearsal *r);

/* Notes that the next run uses the buffer. */
void nnt_workspace_touch(nnt_rehearsal *r, const nnt_buffer *buffer);

/* transfers.c: when data moves. */

/* Each starts as early as it can: a write when the data was made, a read when its pages are free.
 */
void nnt_transfers_add_write(nnt_rehearsal *r, nnt_buffer *buffer);
void nnt_transfers_add_read(nnt_rehearsal *r, const nnt_buffer *buffer);

/* Puts the transfers in order, and tells each run which of them it must wait for. */
int nnt_transfers_finish(nnt_rehearsal *r, nnt_error *err);

/* An agenda: all that a step does, in order, with the place of every operand. Without a budget it
 * has one run for each node. With one, nodes may run again, and transfers move data between the
 * workspace and the swap file. */
#pragma once

#include "engine/plan/plan.h"

/* The offset of an operand that is absent, or is a resident variable. */
#define NNT_NOT_IN_WORKSPACE SIZE_MAX

typedef struct {
    const nnt_node *node;
    size_t *offsets; /* Of its inputs, its outputs and then its scratch. */
    size_t scratch_bytes;
    bool repeated;
    size_t issued;  /* So many transfers are started before it runs, */
    size_t awaited; /* and so many must have ended. */
} nnt_run;

typedef struct {
    const nnt_tensor *tensor;
    bool write;
    size_t offset; /* In the workspace. */
    size_t size_bytes;
    uint64_t file_offset;
    size_t before_run; /* It starts once all earlier runs have ended. */
} nnt_transfer;

typedef enum {
    NNT_STAY_ACTIVATION,
    NNT_STAY_SCRATCH,
    NNT_STAY_VARIABLE,
    NNT_STAY_RECOMPUTED,
    NNT_STAY_SWAPPED_IN,
} nnt_stay_kind;

/* One stay of a tensor in the workspace, counted in runs. Only reports use these. */
typedef struct {
    nnt_block block;
    nnt_stay_kind kind;
    const char *layer;
} nnt_stay;

typedef struct {
    nnt_region region;
    nnt_run *runs;
    size_t n_runs;
    nnt_transfer *transfers; /* In the order in which they start and end. */
    size_t n_transfers;
    nnt_stay *stays;
    size_t n_stays;
    size_t workspace_bytes;
    uint64_t file_bytes;
} nnt_agenda;

void nnt_agenda_free(nnt_agenda *agenda);
NNT_DEFINE_AUTO(nnt_agenda, nnt_agenda_free)

/* The agenda of a plan, which keeps everything in memory. It borrows the graph's nodes. */
int nnt_agenda_from_plan(const nnt_graph *graph, const nnt_plan *plan, nnt_agenda **out,
                         nnt_error *err);

/* The most of the workspace that is in use at once, and how much of that is scratch. */
int nnt_agenda_live_peak(const nnt_agenda *agenda, size_t *peak_bytes, size_t *scratch_bytes,
                         nnt_error *err);

/* Input or output `index` of a node, counting inputs first. It may be NULL. */
static inline const nnt_tensor *nnt_node_operand(const nnt_node *node, size_t index)
{
    return index < node->n_inputs ? node->inputs[index] : node->outputs[index - node->n_inputs];
}

static inline bool nnt_node_writes(const nnt_node *node, size_t index)
{
    return index >= node->n_inputs ||
           (index > node->op->unchanged_inputs && (node->op->flags & NNT_OP_UPDATE));
}

/* Names the tensors of a graph that was compiled with NNT_TRACES, and chooses among them. */
#pragma once

#include "engine/runtime/profile.h"

typedef struct {
    const char **items;
    size_t count;
} nnt_trace_names;

typedef struct {
    const nnt_node *probe;
    const char *name; /* "fc/matmul", then "fc/matmul_2"; backwards, "fc/backward/matmul". */
    const char *op;
    nnt_phase phase;
    size_t ordinal; /* From 1, among those of the same layer, op and phase. */
    bool layer_output;
    nnt_trace_names inputs;      /* Other entries, or variables. */
    nnt_trace_names gradient_of; /* Likewise. */
    bool chosen;
} nnt_trace_entry;

/* One entry for each probe, in the order in which they run. */
typedef struct {
    nnt_trace_entry *items;
    size_t count;
} nnt_trace_entries;

/* The entries live in `region`, and borrow from the graph. All are chosen. */
int nnt_trace_list(const nnt_graph *graph, nnt_region *region, nnt_trace_entries *out,
                   nnt_error *err);

/* Chooses those whose layer, op or name matches a shell pattern, in any case. If none does, it
 * chooses those whose name contains the pattern, and if none does that either, it fails. */
int nnt_trace_choose(nnt_trace_entries entries, const char *pattern, nnt_error *err);

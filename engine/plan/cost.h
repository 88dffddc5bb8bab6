/* The cost model. Its rates are fixed, not measured, so that a plan depends only on the model, the
 * thread count and the budget, and a run gives the same bits each time. */
#pragma once

#include "engine/plan/agenda.h"

double nnt_cost_of_node(const nnt_node *node, size_t threads);
double nnt_cost_of_read(size_t size_bytes);

/* Counts wear as well as time, so it is several times that of a read. */
double nnt_cost_of_write(size_t size_bytes);

typedef struct {
    double seconds; /* As if no transfer overlapped with computing. */
    double cost;    /* With wear. */
    uint64_t read_bytes;
    uint64_t written_bytes;
    uint64_t file_bytes; /* Of the swap file. */
} nnt_step_cost;

/* Of a step that runs the agenda once for each of its parts, and its updates only in the last. */
nnt_step_cost nnt_cost_of_step(const nnt_agenda *agenda, size_t parts, size_t threads);

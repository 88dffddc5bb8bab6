/* The memory plan of one graph: where each tensor and each kernel's scratch lies during a step. */
#pragma once

#include "engine/ops/op.h"
#include "engine/plan/place.h"

typedef struct {
    nnt_block *blocks;
    size_t n_blocks;
    /* By tensor id and by node position. NULL for variables, their views and absent scratch. */
    nnt_block **tensors;
    nnt_block **scratch;
    size_t size_bytes;
    size_t live_peak_bytes; /* The most that is alive at once, which no placement can beat. */
} nnt_plan;

/* The plan lasts as long as the graph. A plain one shares no memory but that of views. */
int nnt_plan_make(nnt_graph *graph, const nnt_target *target, bool plain, nnt_plan *plan,
                  nnt_error *err);

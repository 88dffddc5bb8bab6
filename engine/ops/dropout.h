/* Dropout. */
#pragma once

#include "engine/graph/random.h"
#include "engine/ops/op.h"

typedef struct {
    float rate;
    uint64_t stream; /* Tells this node's random numbers from those of others. */
} nnt_dropout_attrs;

/* (x) -> y. The mask is never stored: its gradient is the same op, drawing the same numbers. */
extern const nnt_op_def nnt_op_dropout;

/* The key for one stream's random numbers in this step. */
static inline uint64_t nnt_step_key(const nnt_step *step, uint64_t stream)
{
    return nnt_random_mix(nnt_random_mix(step->seed, step->iteration), stream);
}

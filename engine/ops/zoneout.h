/* Zoneout: some elements of a state keep their old value. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    float rate;        /* Without a mask: the chance of the old value. */
    uint64_t stream;   /* As for dropout. */
    size_t mask_first; /* With a mask: the element of it that goes with the first of the state. */
} nnt_zoneout_attrs;

/* (new, old, optional mask m) -> m new + (1 - m) old. One of the two states may be absent, and
 * counts as zeros. The mask gets no gradient. */
extern const nnt_op_def nnt_op_zoneout;

/* The op that has a tensor in memory at a point of a program, for an observer to look at. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    bool layer_output;
    bool passed_on; /* The layer has no op of its own that made the tensor. */
} nnt_probe_attrs;

/* (x), in any layout and of any type. It does nothing. */
extern const nnt_op_def nnt_op_probe;

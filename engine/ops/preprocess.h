/* Ops that prepare samples. They have no gradient. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    bool horizontal, vertical;
    uint64_t stream;
} nnt_flip_attrs;

/* (images [N,C,H,W]) -> each sample mirrored in each allowed direction with a chance of 1/2. */
extern const nnt_op_def nnt_op_random_flip;

typedef struct {
    double reach; /* As a share of the size along each axis. */
    uint64_t stream;
} nnt_translate_attrs;

/* (images [N,C,H,W]) -> each sample shifted by a uniform amount within its reach either way.
 * Pixels are interpolated linearly, and the image is reflected beyond its edges. */
extern const nnt_op_def nnt_op_random_translate;

/* (x) -> each sample divided by its Euclidean norm plus the float attribute. */
extern const nnt_op_def nnt_op_unit_norm;

/* The instruction sets that this build has kernels for. */
#pragma once

#include "engine/kernels/kernels.h"

typedef struct {
    const nnt_kernels *kernels;
    bool (*runs_here)(void);
} nnt_isa;

/* From the plainest to the fastest. */
extern const nnt_isa nnt_isas[];
extern const size_t nnt_isa_count;

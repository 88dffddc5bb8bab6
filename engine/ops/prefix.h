/* The op through which a frozen prefix's outputs leave a program, to be cached. */
#pragma once

#include "engine/ops/op.h"

/* The source of a program that stores a prefix. */
typedef struct nnt_prefix_store nnt_prefix_store;

struct nnt_prefix_store {
    nnt_source source;
    /* Takes one output of one sample, row-major, on the thread that runs the program. */
    int (*write)(const nnt_prefix_store *store, size_t output, uint64_t position,
                 const float *values, nnt_error *err);
};

/* (x): gives each sample to the step's store, as the output whose size_t index is the attribute. */
extern const nnt_op_def nnt_op_store_prefix;

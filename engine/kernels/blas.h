/* OpenBLAS, loaded on demand: the idle daemon shares the runner's binary and must not map it. */
#pragma once

#include <stdbool.h>

#include "engine/kernels/kernels.h"

/* Loads the library once for the process, without any thread of its own. It changes the
 * environment meanwhile, so no other thread may be running. */
int nnt_blas_load(nnt_error *err);

/* Whether the library is loaded, may be called from several threads at once, and can count as far
 * as `shape` needs. */
bool nnt_blas_accepts(const nnt_matmul *shape);

/* The product as one call for each tile of c. `shape->relu` is left to the caller. */
void nnt_blas_multiply(nnt_pool *pool, const nnt_matmul *shape, const float *a, const float *b,
                       float *c);

/* What the kernel suites share: the tables to test, and buffers that catch a stray access. */
#pragma once

#include "engine/kernels/kernels.h"
#include "tests/support/test.h"

/* Every table that runs on this CPU, emulated AVX-512 included, then NULL. The first is `ref`. */
const nnt_kernels *const *harness_tables(void);

/* Runs the statement after it with `table` set to each of those tables but `ref`. */
#define FOR_EACH_VECTOR_TABLE(table) HARNESS_EACH_TABLE(table, 1)
#define FOR_EACH_TABLE(table) HARNESS_EACH_TABLE(table, 0)
#define HARNESS_EACH_TABLE(table, first)                                                           \
    for (const nnt_kernels *const *each_table = harness_tables() + (first), *(table);              \
         ((table) = *each_table) != NULL; each_table++)

/* A pool of one to four threads, which lasts until the suite exits. */
nnt_pool *harness_pool(size_t threads);

/* These buffers last until harness_release, and have guard bytes that read as NaN on both sides. */

/* Seeded random values in [-1, 1), never aligned to a vector. */
float *harness_random(size_t count);
float *harness_copy(const float *values, size_t count);
/* Full of NaN, so that an element left unwritten shows. */
float *harness_output(size_t count);
/* That pool, with exactly this much aligned scratch, full of NaN. */
nnt_workers harness_workers(size_t threads, size_t scratch_bytes);

/* Frees every buffer, and fails the test if a guard was overwritten. */
void harness_release(void);

/* Fails, describing the case by `format`, unless each |got - want| <= tolerance (1 + |want|).
 * NaNs and infinities must match. */
void harness_compare(const float *got, const float *want, size_t count, double tolerance,
                     const char *format, ...) NNT_PRINTF(5, 6);

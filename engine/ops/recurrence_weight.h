/* Some columns of a recurrence's state weight, made ready for a product at every step. */
#pragma once

#include "engine/kernels/matmul.h"

typedef struct {
    const nnt_matmul_kernels *matmul;
    nnt_matmul shape; /* For the most rows that a product will have. */
    size_t threads;   /* That share each product, by the columns of its result. */
    bool packed;      /* Once for all steps. Otherwise each product reads `values`. */
    const float *values;
    void *packed_values; /* 64-byte aligned. */
} nnt_state_weight;

/* Both are multiples of 64, and need neither pointer. */
size_t nnt_state_weight_packed_bytes(const nnt_state_weight *weight);
size_t nnt_state_weight_scratch(const nnt_state_weight *weight);

/* Fills `packed_values`, if the weight is to be packed. */
void nnt_state_weight_pack(const nnt_state_weight *weight, nnt_pool *pool);

/* c = a W + bias. The pool must be NULL unless threads share the product. */
void nnt_state_weight_multiply(const nnt_state_weight *weight, const nnt_workers *workers,
                               size_t rows, const float *a, const float *bias, float *c);

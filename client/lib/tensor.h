/* Checks on shapes and tensors that come from outside. */
#pragma once

#include <nnt/nnt.h>

#include "base/error.h"

typedef struct {
    char text[NNT_MAX_RANK * sizeof "18446744073709551615, " + sizeof "()"];
} nnt_shape_text;

/* As Python writes a tuple: "(3, 4)", "(3,)" or "()". */
nnt_shape_text nnt_shape_format(const nnt_shape *shape);

/* The shape without its first axis. */
nnt_shape nnt_shape_of_sample(const nnt_shape *shape);

/* Returns false on overflow. */
bool nnt_shape_bytes(const nnt_shape *shape, nnt_dtype dtype, size_t *size_bytes);

/* Refuses an unknown type, an impossible or empty shape, a bad scale, and missing data. */
int nnt_tensor_check(const nnt_tensor *tensor, size_t *size_bytes, nnt_error *err);

/* Its scale, with the default in place of 0. */
float nnt_tensor_scale(const nnt_tensor *tensor, bool is_label);

/* Facts about element types. */
#pragma once

#include <nnt/types.h>
#include <stddef.h>

/* The size of one element, or 0 for a number that is no type. */
size_t nnt_dtype_bytes(nnt_dtype dtype);

const char *nnt_dtype_name(nnt_dtype dtype);

/* Converts `count` elements to float and multiplies them by `scale`. `data` may be unaligned. */
void nnt_dtype_to_float(nnt_dtype dtype, const void *data, size_t count, float scale, float *out);

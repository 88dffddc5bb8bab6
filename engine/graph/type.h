/* The type of a tensor: its logical shape, its element type and its order in memory. */
#pragma once

#include <nnt/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Element counts fit 31 bits, which keeps every index safe for BLAS and the random counters. */
#define NNT_MAX_ELEMENTS ((size_t)0x7fffffff)

typedef struct {
    size_t rank;
    size_t dims[NNT_MAX_RANK];
} nnt_shape;

#define NNT_SHAPE(...)                                                                             \
    ((nnt_shape){sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t), {__VA_ARGS__}})

typedef enum {
    NNT_ROW_MAJOR,
    NNT_CHANNELS_LAST, /* [N,C,H,W] stored as N,H,W,C. */
    NNT_FILTERS_LAST,  /* [F,C,H,W] stored as H,W,C,F. */
} nnt_layout;

typedef struct {
    nnt_shape shape;
    nnt_dtype dtype;
    nnt_layout layout;
} nnt_type;

typedef struct {
    char text[NNT_MAX_RANK * 21];
} nnt_shape_text;

/* The number of elements, or SIZE_MAX if that overflows. */
size_t nnt_shape_count(const nnt_shape *shape);

size_t nnt_shape_last(const nnt_shape *shape);
bool nnt_shape_equal(const nnt_shape *a, const nnt_shape *b);

/* Whether two shapes differ only by axes of length 1. */
bool nnt_shape_fits(const nnt_shape *a, const nnt_shape *b);

/* Whether a transpose by `axes` moves only axes of length 1. */
bool nnt_shape_keeps_order(const nnt_shape *shape, const size_t *axes);

/* The shape without its first axis. */
nnt_shape nnt_shape_of_sample(const nnt_shape *batch);

/* The shape with a new first axis. */
nnt_shape nnt_shape_of_batch(const nnt_shape *sample, size_t samples);

/* "3:32:32". The text lasts until the end of the statement, which suits printf. */
nnt_shape_text nnt_shape_format(nnt_shape shape);
#define NNT_SHAPE_TEXT(shape) (nnt_shape_format(shape).text)

/* A row-major float32 type. */
nnt_type nnt_type_of_floats(nnt_shape shape);

size_t nnt_type_bytes(const nnt_type *type);
bool nnt_type_equal(const nnt_type *a, const nnt_type *b);

/* The logical axes from slowest to fastest in memory. */
const size_t *nnt_layout_axes(nnt_layout layout);

/* The step in memory, in elements, along each logical axis. */
void nnt_type_strides(const nnt_type *type, size_t strides[NNT_MAX_RANK]);

/* Whether another layout would put every element where it already is. */
bool nnt_type_same_order(const nnt_type *type, nnt_layout other);

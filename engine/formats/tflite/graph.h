/* A TFLite graph on its way to a file. It holds no weights, only the way to read them.
 *
 * Building needs no error checks: the first failure is kept, and the functions here then return
 * harmless placeholders. Shapes and axes are the file's own. */
#pragma once

#include "engine/formats/tflite/schema.h"
#include "engine/formats/writer.h"
#include "engine/runtime/arena.h"

/* A constant's elements: a run of a variable or of memory, seen as `shape` and then transposed. */
typedef struct {
    const nnt_variable *variable;
    const void *memory;
    size_t first;
    nnt_shape shape;
    size_t axes[NNT_MAX_RANK];
} nnt_tfl_view;

typedef struct nnt_tfl_tensor nnt_tfl_tensor;
typedef struct nnt_tfl_operator nnt_tfl_operator;

struct nnt_tfl_tensor {
    nnt_shape shape;
    nnt_tfl_type type;
    const char *name; /* Of a port. */
    nnt_tfl_view view;
    nnt_tfl_operator *producer;
    size_t n_readers; /* These two are set by nnt_tfl_tidy(). Being a port counts as a reader. */
    int32_t index;
};

enum {
    NNT_TFL_MAX_OPTIONS = 7
};

/* The fields of an operator's options, in the schema's order. Floats are given by their bits. */
typedef struct {
    size_t count;
    uint32_t fields[NNT_TFL_MAX_OPTIONS];
} nnt_tfl_options;

#define NNT_TFL_OPTIONS(...)                                                                       \
    ((nnt_tfl_options){sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t), {__VA_ARGS__}})
#define NNT_TFL_NO_OPTIONS ((nnt_tfl_options){0})

struct nnt_tfl_operator {
    nnt_tfl_builtin builtin;
    nnt_tfl_options options;
    const char *layer;
    nnt_tfl_tensor **inputs; /* One that is left out is NULL. */
    size_t n_inputs;
    nnt_tfl_tensor *output;
};

typedef struct {
    nnt_tfl_tensor **items;
    size_t count;
    size_t capacity;
} nnt_tfl_tensors;

/* Zero-initialise it and set `arena` to start. */
typedef struct {
    nnt_region region;
    nnt_arena *arena;
    const char *layer;       /* Given to new operators. */
    nnt_tfl_tensors tensors; /* Each after those that it is computed from. */
    nnt_tfl_tensors weights; /* The views of variables among them. */
    nnt_tfl_tensors inputs, outputs;
    nnt_error failure;
    nnt_tfl_tensor placeholder;
} nnt_tfl_graph;

/* graph.c */

void nnt_tfl_graph_clear(nnt_tfl_graph *graph);
nnt_tfl_tensor *nnt_tfl_fail(nnt_tfl_graph *graph, int code, const char *format, ...)
    NNT_PRINTF(3, 4);

/* Zeroed memory that lasts as long as the graph. On NULL, the failure is recorded. */
void *nnt_tfl_alloc(nnt_tfl_graph *graph, size_t count, size_t size_bytes);
void nnt_tfl_append(nnt_tfl_graph *graph, nnt_tfl_tensors *list, nnt_tfl_tensor *tensor);

nnt_tfl_tensor *nnt_tfl_tensor_new(nnt_tfl_graph *graph, nnt_tfl_type type, nnt_shape shape);

/* A constant. The same view of a variable is the same tensor, so the file holds it once. */
nnt_tfl_tensor *nnt_tfl_viewed(nnt_tfl_graph *graph, nnt_tfl_type type, nnt_shape shape,
                               const nnt_tfl_view *view);
nnt_tfl_tensor *nnt_tfl_variable(nnt_tfl_graph *graph, const nnt_variable *variable);

/* Row-major floats or int32s, which are borrowed. NULL is taken for a failure already recorded. */
nnt_tfl_tensor *nnt_tfl_constant(nnt_tfl_graph *graph, nnt_tfl_type type, nnt_shape shape,
                                 const void *elements);
nnt_tfl_tensor *nnt_tfl_filled(nnt_tfl_graph *graph, nnt_shape shape, float value);
nnt_tfl_tensor *nnt_tfl_scalar(nnt_tfl_graph *graph, double value);
nnt_tfl_tensor *nnt_tfl_integers(nnt_tfl_graph *graph, nnt_shape shape, const size_t *values);

static inline bool nnt_tfl_is_constant(const nnt_tfl_tensor *tensor)
{
    return tensor->view.variable || tensor->view.memory;
}

/* Adds an operator whose result has this shape, and the type that such an operator gives. */
nnt_tfl_tensor *nnt_tfl_emit(nnt_tfl_graph *graph, nnt_tfl_builtin builtin, nnt_tfl_options options,
                             nnt_shape shape, nnt_tfl_tensor *const *inputs, size_t n_inputs);

#define NNT_TFL_EMIT(graph, builtin, options, shape, ...)                                          \
    nnt_tfl_emit((graph), (builtin), (options), (shape), (nnt_tfl_tensor *[]){__VA_ARGS__},        \
                 sizeof((nnt_tfl_tensor *[]){__VA_ARGS__}) / sizeof(nnt_tfl_tensor *))

/* emit.c: operators that work out their own shapes. Moving a constant costs no operator. */

uint32_t nnt_tfl_float_bits(float value);
nnt_tfl_tensor *nnt_tfl_unary(nnt_tfl_graph *graph, nnt_tfl_builtin builtin, nnt_tfl_tensor *x);
nnt_tfl_tensor *nnt_tfl_binary(nnt_tfl_graph *graph, nnt_tfl_builtin builtin, nnt_tfl_tensor *a,
                               nnt_tfl_tensor *b);
nnt_tfl_tensor *nnt_tfl_with_scalar(nnt_tfl_graph *graph, nnt_tfl_builtin builtin,
                                    nnt_tfl_tensor *a, double b);
nnt_tfl_tensor *nnt_tfl_affine(nnt_tfl_graph *graph, nnt_tfl_tensor *x, double scale, double shift);
nnt_tfl_tensor *nnt_tfl_select(nnt_tfl_graph *graph, nnt_tfl_tensor *condition, nnt_tfl_tensor *a,
                               nnt_tfl_tensor *b);
nnt_tfl_tensor *nnt_tfl_cast(nnt_tfl_graph *graph, nnt_tfl_tensor *x, nnt_tfl_type type);
nnt_tfl_tensor *nnt_tfl_reshape(nnt_tfl_graph *graph, nnt_tfl_tensor *x, nnt_shape shape);
nnt_tfl_tensor *nnt_tfl_transpose(nnt_tfl_graph *graph, nnt_tfl_tensor *x, const size_t *axes);
nnt_tfl_tensor *nnt_tfl_slice(nnt_tfl_graph *graph, nnt_tfl_tensor *x, size_t axis, size_t start,
                              size_t length);
nnt_tfl_tensor *nnt_tfl_concat(nnt_tfl_graph *graph, nnt_tfl_tensor *const *parts, size_t count,
                               size_t axis);
nnt_tfl_tensor *nnt_tfl_gather(nnt_tfl_graph *graph, nnt_tfl_tensor *x, nnt_tfl_tensor *indices,
                               size_t axis);

/* Reduces each axis on which `shape` has length 1. */
nnt_tfl_tensor *nnt_tfl_reduce(nnt_tfl_graph *graph, nnt_tfl_builtin builtin, nnt_tfl_tensor *x,
                               nnt_shape shape);
nnt_tfl_tensor *nnt_tfl_reduce_last(nnt_tfl_graph *graph, nnt_tfl_builtin builtin,
                                    nnt_tfl_tensor *x);

/* x weight^T + optional bias, along x's last axis. */
nnt_tfl_tensor *nnt_tfl_dense(nnt_tfl_graph *graph, nnt_tfl_tensor *x, nnt_tfl_tensor *weight,
                              nnt_tfl_tensor *bias);
nnt_tfl_tensor *nnt_tfl_batch_matmul(nnt_tfl_graph *graph, nnt_tfl_tensor *a, nnt_tfl_tensor *b,
                                     bool transpose_a, bool transpose_b);

/* view.c */

nnt_tfl_view nnt_tfl_view_in_order(nnt_tfl_view source, nnt_shape shape);
bool nnt_tfl_view_is_in_order(const nnt_tfl_view *view);
bool nnt_tfl_view_equal(const nnt_tfl_view *a, const nnt_tfl_view *b);
nnt_shape nnt_tfl_shape_transposed(const nnt_shape *shape, const size_t *axes);

/* Copies `count` elements, of four bytes each, from `first` on. */
void nnt_tfl_view_read(nnt_arena *arena, const nnt_tfl_view *view, size_t first, size_t count,
                       void *out);
int nnt_tfl_view_write(nnt_arena *arena, const nnt_tfl_view *view, const nnt_writer *writer,
                       nnt_error *err);

/* tidy.c: drops what no output needs, fuses activations, and numbers the tensors. */
void nnt_tfl_tidy(nnt_tfl_graph *graph);

/* write.c: for a tidy graph. */
int nnt_tfl_write(const nnt_tfl_graph *graph, const nnt_writer *writer, nnt_error *err);

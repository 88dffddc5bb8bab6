/* Translates the operators of a TFLite file into ONNX nodes. Each is a function and a row.
 *
 * ONNX's convolutions want channels first, so a tensor of four axes has two forms, and each is made
 * only when an operator asks for it. Most operators work in either, so images are not transposed
 * between convolutions. ONNX values are known by their names.
 *
 * Building needs no error checks: the first failure is kept, and placeholders follow. */
#pragma once

#include "base/alloc.h"
#include "engine/formats/tflite/file.h"
#include "engine/onnx/onnx.h"

typedef enum {
    NNT_TFL_AS_STATED,
    NNT_TFL_CHANNELS_FIRST, /* A tensor with fewer axes first gains some in front. */
} nnt_tfl_form;

typedef struct {
    const char *names[2]; /* By form. */
    nnt_tfl_form form;    /* The one that it was made in. */
} nnt_tfl_forms;

typedef struct nnt_tfl_import nnt_tfl_import;

typedef struct {
    void (*translate)(nnt_tfl_import *im);
    const char *onnx_type; /* For operators that share a function. */
} nnt_tfl_translation;

struct nnt_tfl_import {
    nnt_region *region;
    nnt_tfl_file *file;
    uint64_t file_offset_bytes;
    nnt_tfl_forms *values; /* By tensor. */
    Nnt__Onnx__Graph graph;
    size_t nodes_capacity, initializers_capacity;
    size_t n_names;
    const nnt_tfl_file_operator *op;
    const char *onnx_type; /* Of its row. */
    Nnt__Onnx__Node *node; /* The latest, which attributes go to. */
    nnt_error failure;
};

/* By builtin. Each operator is in one of them at most. */
extern const nnt_tfl_translation nnt_tfl_math_translations[NNT_TFL_N_BUILTINS];
extern const nnt_tfl_translation nnt_tfl_layer_translations[NNT_TFL_N_BUILTINS];
extern const nnt_tfl_translation nnt_tfl_shape_translations[NNT_TFL_N_BUILTINS];
extern const nnt_tfl_translation nnt_tfl_movement_translations[NNT_TFL_N_BUILTINS];

/* import_nodes.c: ONNX's messages. */

typedef struct {
    size_t count;
    int64_t items[2 * NNT_MAX_RANK];
} nnt_tfl_numbers;

#define NNT_TFL_NUMBERS(...)                                                                       \
    ((nnt_tfl_numbers){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

void nnt_tfl_refuse(nnt_tfl_import *im, const char *format, ...) NNT_PRINTF(2, 3);

/* Zeroed memory in the region. NULL after any failure. */
void *nnt_tfl_room(nnt_tfl_import *im, size_t count, size_t size_bytes);

/* Adds a node with one output, and returns that. An input that is left out is "". */
const char *nnt_tfl_node(nnt_tfl_import *im, const char *type, const char *const *inputs,
                         size_t n_inputs);

#define NNT_TFL_NODE(im, type, ...)                                                                \
    nnt_tfl_node((im), (type), (const char *[]){__VA_ARGS__},                                      \
                 sizeof((const char *[]){__VA_ARGS__}) / sizeof(const char *))

/* Attributes of the latest node. */
void nnt_tfl_set_integer(nnt_tfl_import *im, const char *name, int64_t value);
void nnt_tfl_set_integers(nnt_tfl_import *im, const char *name, nnt_tfl_numbers values);
void nnt_tfl_set_real(nnt_tfl_import *im, const char *name, float value);
void nnt_tfl_set_string(nnt_tfl_import *im, const char *name, const char *value);

const char *nnt_tfl_real(nnt_tfl_import *im, float value);
const char *nnt_tfl_list(nnt_tfl_import *im, nnt_tfl_numbers values);
nnt_tfl_numbers nnt_tfl_sizes(const nnt_shape *shape);
const char *nnt_tfl_reshaped(nnt_tfl_import *im, const char *x, nnt_shape shape);
const char *nnt_tfl_transposed(nnt_tfl_import *im, const char *x, nnt_tfl_numbers axes);

/* A constant of the file, as an initializer unless it must never train. */
const char *nnt_tfl_stored(nnt_tfl_import *im, const nnt_tfl_file_tensor *tensor, bool fixed);

/* Gives `value` this name, by renaming it if nothing can have read it yet. */
const char *nnt_tfl_named(nnt_tfl_import *im, const char *value, const char *name);

/* NULL after a failure. */
Nnt__Onnx__ValueInfo **nnt_tfl_ports(nnt_tfl_import *im, nnt_tfl_file_tensor *const *tensors,
                                     size_t count);

/* import_values.c: the present operator's operands. */

bool nnt_tfl_has(const nnt_tfl_import *im, size_t input);

/* One that is missing is a failure. */
const nnt_tfl_file_tensor *nnt_tfl_operand(nnt_tfl_import *im, size_t input);

const char *nnt_tfl_in_form(nnt_tfl_import *im, const nnt_tfl_file_tensor *tensor,
                            nnt_tfl_form form);
const char *nnt_tfl_take(nnt_tfl_import *im, size_t input, nnt_tfl_form form);

/* The same for arithmetic, where a lone constant is part of a formula rather than a weight. */
const char *nnt_tfl_take_term(nnt_tfl_import *im, size_t input, nnt_tfl_form form);

/* The form for an operator that works in either and keeps the number of axes. */
nnt_tfl_form nnt_tfl_shared_form(const nnt_tfl_import *im);

/* The elements of an input that must be a short list of constant integers. */
nnt_tfl_numbers nnt_tfl_known(nnt_tfl_import *im, size_t input);

/* Checks an axis of the file, which may count from the end, and gives its place in a form. */
size_t nnt_tfl_axis(nnt_tfl_import *im, int64_t axis, size_t rank, nnt_tfl_form form);

int64_t nnt_tfl_option(const nnt_tfl_import *im, size_t field, int64_t otherwise);
int64_t nnt_tfl_byte_option(const nnt_tfl_import *im, size_t field);

const char *nnt_tfl_clipped(nnt_tfl_import *im, const char *x, float low, float high);

/* Sets an output, after any fused activation. */
void nnt_tfl_give(nnt_tfl_import *im, size_t output, nnt_tfl_form form, const char *value);

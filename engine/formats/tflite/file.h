/* The main graph of a TFLite file, checked. It borrows the file's bytes. */
#pragma once

#include "base/error.h"
#include "base/region.h"
#include "engine/formats/flatbuffer.h"
#include "engine/formats/tflite/schema.h"
#include "engine/graph/type.h"

typedef struct {
    const char *name;       /* Unique, and never empty. */
    const char *short_name; /* Optional: what precedes a semicolon in `name`. Also unique. */
    size_t index;
    nnt_shape shape;
    /* A bit for each axis whose length depends on the inputs'. The file then says 1, true or not.
     */
    unsigned dynamic_axes;
    nnt_tfl_type type;
    const uint8_t *data; /* Of a constant. */
    size_t size_bytes;
    bool is_output;
    bool needed; /* By some output. Only such a tensor's type and data have been checked. */
} nnt_tfl_file_tensor;

typedef struct {
    int64_t builtin;
    const char *type; /* Its name, for messages. */
    nnt_flat_table options;
    nnt_tfl_file_tensor **inputs; /* One that is left out is NULL. */
    size_t n_inputs;
    nnt_tfl_file_tensor **outputs; /* At least one. */
    size_t n_outputs;
    bool needed;
} nnt_tfl_file_operator;

typedef struct {
    nnt_flat_reader reader;
    nnt_tfl_file_tensor *tensors;
    size_t n_tensors;
    nnt_tfl_file_operator *operators;
    size_t n_operators;
    nnt_tfl_file_tensor **inputs, **outputs;
    size_t n_inputs, n_outputs;
} nnt_tfl_file;

/* Fills a zeroed `file`, whose reader has been given the bytes. */
int nnt_tfl_file_parse(nnt_tfl_file *file, nnt_region *region, nnt_error *err);

/* Reading options can find damage too, so this has the last word: it returns `rc` if there is none.
 */
int nnt_tfl_file_status(const nnt_tfl_file *file, int rc, nnt_error *err);

typedef struct {
    size_t bytes; /* 0 for a type that we do not take. */
    int onnx_type;
} nnt_tfl_element;

nnt_tfl_element nnt_tfl_element_of(nnt_tfl_type type);

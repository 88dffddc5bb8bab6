/* The part of TFLite's schema that we read and write. The numbers are the format's. */
#pragma once

#include <stdbool.h>

#include "engine/formats/tflite/builtins.h"

#define NNT_TFL_IDENTIFIER "TFL3"

/* Our exports start the names of constants that are not weights with this, so they never train. */
#define NNT_TFL_CONSTANT_PREFIX "constant/"

enum {
    NNT_TFL_SCHEMA_VERSION = 3,
    NNT_TFL_NO_TENSOR = -1, /* An optional input that is left out. */
};

typedef enum {
    NNT_TFL_FLOAT32 = 0,
    NNT_TFL_FLOAT16 = 1,
    NNT_TFL_INT32 = 2,
    NNT_TFL_UINT8 = 3,
    NNT_TFL_INT64 = 4,
    NNT_TFL_BOOL = 6,
} nnt_tfl_type;

typedef enum {
    NNT_TFL_SAME,
    NNT_TFL_VALID,
} nnt_tfl_padding;

typedef enum {
    NNT_TFL_FUSED_NONE,
    NNT_TFL_FUSED_RELU,
    NNT_TFL_FUSED_RELU_N1_TO_1,
    NNT_TFL_FUSED_RELU6,
    NNT_TFL_FUSED_TANH,
} nnt_tfl_fused;

/* The fields of each table. */

enum {
    NNT_TFL_MODEL_VERSION,
    NNT_TFL_MODEL_CODES,
    NNT_TFL_MODEL_SUBGRAPHS,
    NNT_TFL_MODEL_DESCRIPTION,
    NNT_TFL_MODEL_BUFFERS,
    NNT_TFL_MODEL_SIGNATURES = 7,
};

enum {
    NNT_TFL_CODE_NARROW, /* One byte, which later operators fill with a placeholder. */
    NNT_TFL_CODE_CUSTOM,
    NNT_TFL_CODE_VERSION,
    NNT_TFL_CODE_WIDE,
};

enum {
    NNT_TFL_SUBGRAPH_TENSORS,
    NNT_TFL_SUBGRAPH_INPUTS,
    NNT_TFL_SUBGRAPH_OUTPUTS,
    NNT_TFL_SUBGRAPH_OPERATORS,
    NNT_TFL_SUBGRAPH_NAME,
};

enum {
    NNT_TFL_TENSOR_SHAPE,
    NNT_TFL_TENSOR_TYPE,
    NNT_TFL_TENSOR_BUFFER,
    NNT_TFL_TENSOR_NAME,
    NNT_TFL_TENSOR_QUANTIZATION,
    NNT_TFL_TENSOR_IS_VARIABLE,
    NNT_TFL_TENSOR_SPARSITY,
    NNT_TFL_TENSOR_SHAPE_SIGNATURE,
};

enum {
    NNT_TFL_QUANTIZATION_SCALE = 2
};

enum {
    NNT_TFL_BUFFER_DATA,
    NNT_TFL_BUFFER_OFFSET, /* In the file, of data that lies after the FlatBuffer. */
    NNT_TFL_BUFFER_SIZE,
};

enum {
    NNT_TFL_OPERATOR_CODE,
    NNT_TFL_OPERATOR_INPUTS,
    NNT_TFL_OPERATOR_OUTPUTS,
    NNT_TFL_OPERATOR_OPTIONS_TYPE,
    NNT_TFL_OPERATOR_OPTIONS,
};

enum {
    NNT_TFL_SIGNATURE_INPUTS,
    NNT_TFL_SIGNATURE_OUTPUTS,
    NNT_TFL_SIGNATURE_KEY,
    NNT_TFL_SIGNATURE_SUBGRAPH = 4,
};

enum {
    NNT_TFL_PORT_NAME,
    NNT_TFL_PORT_TENSOR,
};

/* The options of convolutions and pools start alike. Each pair is width, then height. */
enum {
    NNT_TFL_WINDOW_PADDING,
    NNT_TFL_WINDOW_STRIDES,
    NNT_TFL_POOL_SIZES = 3,
    NNT_TFL_CONV_DILATIONS = 4,
    NNT_TFL_DEPTHWISE_MULTIPLIER = 3,
    NNT_TFL_DEPTHWISE_DILATIONS = 5,
};

enum {
    NNT_TFL_DENSE_WEIGHTS_FORMAT = 1,
    NNT_TFL_DENSE_KEEPS_AXES,
};

enum {
    NNT_TFL_BILINEAR_CORNERS = 2, /* Half-pixel centres are the next field. */
    NNT_TFL_NEAREST_CORNERS = 0,
};

typedef struct {
    unsigned options_type; /* 0 if it needs none. */
    unsigned version;      /* That has all we export; 0 for the first. */
    bool fuses;            /* Whether an activation may follow within it, */
    unsigned fused_field;  /* and the option that says which. */
} nnt_tfl_traits;

extern const nnt_tfl_traits nnt_tfl_builtin_traits[NNT_TFL_N_BUILTINS];
extern const char *const nnt_tfl_builtin_names[NNT_TFL_N_BUILTINS];

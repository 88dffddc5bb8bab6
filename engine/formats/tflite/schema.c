/* What the schema says of each builtin operator. */
#include "engine/formats/tflite/schema.h"

#define NAME(name) #name,
#define FUSES(field) .fuses = true, .fused_field = (field)

const char *const nnt_tfl_builtin_names[NNT_TFL_N_BUILTINS] = {NNT_TFL_BUILTINS(NAME)};

const nnt_tfl_traits nnt_tfl_builtin_traits[NNT_TFL_N_BUILTINS] = {
    [NNT_TFL_ADD] = {.options_type = 11, FUSES(0)},
    [NNT_TFL_ARG_MAX] = {.options_type = 40},
    [NNT_TFL_ARG_MIN] = {.options_type = 57},
    [NNT_TFL_AVERAGE_POOL_2D] = {.options_type = 5, FUSES(5)},
    [NNT_TFL_BATCH_MATMUL] = {.options_type = 101},
    [NNT_TFL_BROADCAST_TO] = {.version = 2},
    [NNT_TFL_CONCATENATION] = {.options_type = 10, FUSES(1)},
    [NNT_TFL_CONV_2D] = {.options_type = 1, FUSES(3)},
    [NNT_TFL_CUMSUM] = {.options_type = 102},
    [NNT_TFL_DEPTHWISE_CONV_2D] = {.options_type = 2, .version = 2, FUSES(4)},
    [NNT_TFL_DIV] = {.options_type = 29, FUSES(0)},
    [NNT_TFL_FULLY_CONNECTED] = {.options_type = 8, .version = 6, FUSES(0)},
    [NNT_TFL_GATHER] = {.options_type = 23},
    [NNT_TFL_GELU] = {.options_type = 116},
    [NNT_TFL_L2_NORMALIZATION] = {.options_type = 12, FUSES(0)},
    [NNT_TFL_LEAKY_RELU] = {.options_type = 75},
    [NNT_TFL_MAX_POOL_2D] = {.options_type = 5, FUSES(5)},
    [NNT_TFL_MEAN] = {.options_type = 27},
    [NNT_TFL_MUL] = {.options_type = 21, FUSES(0)},
    [NNT_TFL_REDUCE_MAX] = {.options_type = 27},
    [NNT_TFL_REDUCE_MIN] = {.options_type = 27},
    [NNT_TFL_REDUCE_PROD] = {.options_type = 27},
    [NNT_TFL_RESIZE_BILINEAR] = {.options_type = 15, .version = 3},
    [NNT_TFL_RESIZE_NEAREST_NEIGHBOR] = {.options_type = 74},
    [NNT_TFL_SOFTMAX] = {.options_type = 9},
    [NNT_TFL_SUB] = {.options_type = 28, FUSES(0)},
    [NNT_TFL_SUM] = {.options_type = 27},
    [NNT_TFL_TRANSPOSE_CONV] = {.options_type = 49, .version = 3, FUSES(3)},
};

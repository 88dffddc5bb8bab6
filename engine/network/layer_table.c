/* The operators that networks use as layers. docs/onnx-operators.md lists them for users. */
#include "engine/network/layer_operators.h"

#define WINDOW "auto_pad dilations kernel_shape pads strides "
#define RECURRENCE "activations direction hidden_size layout"

const nnt_operator nnt_layer_operators[] = {
    {"MatMul", 2, 2, nnt_import_mat_mul, "", NULL},
    {"Gemm", 2, 3, nnt_import_gemm, "alpha beta transA transB", NULL},
    {"Einsum", 1, 2, nnt_import_einsum, "equation", NULL},
    {"Conv", 2, 3, nnt_import_conv, WINDOW "group", NULL},
    {"ConvTranspose", 2, 3, nnt_import_conv_transpose, WINDOW "group output_padding output_shape",
     NULL},
    {"MaxPool", 1, 1, nnt_import_max_pool, WINDOW "ceil_mode storage_order", NULL},
    {"AveragePool", 1, 1, nnt_import_average_pool, WINDOW "ceil_mode count_include_pad", NULL},
    {"GlobalMaxPool", 1, 1, nnt_import_global_max_pool, "", NULL},
    {"GlobalAveragePool", 1, 1, nnt_import_global_average_pool, "", NULL},
    {"BatchNormalization", 5, 5, nnt_import_batch_norm, "epsilon momentum training_mode", NULL},
    {"InstanceNormalization", 3, 3, nnt_import_instance_norm, "epsilon", NULL},
    {"GroupNormalization", 3, 3, nnt_import_group_norm, "epsilon num_groups stash_type", NULL},
    {"LayerNormalization", 2, 3, nnt_import_layer_norm, "axis epsilon stash_type", NULL},
    {"Dropout", 1, 3, nnt_import_dropout, "ratio seed", NULL},
    {"Resize", 1, 4, nnt_import_resize,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     NULL},
    {"LSTM", 3, 8, nnt_import_recurrence, RECURRENCE " input_forget",
     &(const nnt_cell_kind){NNT_CELL_LSTM}},
    {"GRU", 3, 6, nnt_import_recurrence, RECURRENCE " linear_before_reset",
     &(const nnt_cell_kind){NNT_CELL_GRU_RESET_BEFORE}},
    {"RNN", 3, 6, nnt_import_recurrence, RECURRENCE, &(const nnt_cell_kind){NNT_CELL_RNN}},
    {0},
};

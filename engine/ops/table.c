/* The list of all ops. */
#include "engine/ops/activation.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/batch_norm.h"
#include "engine/ops/boundary.h"
#include "engine/ops/conv.h"
#include "engine/ops/dropout.h"
#include "engine/ops/loss.h"
#include "engine/ops/matmul.h"
#include "engine/ops/matmul_tile.h"
#include "engine/ops/movement.h"
#include "engine/ops/plugin.h"
#include "engine/ops/pooling.h"
#include "engine/ops/rescale.h"
#include "engine/ops/update.h"
#include "engine/rows/attention.h"
#include "engine/rows/image.h"
#include "engine/rows/precision.h"
#include "engine/rows/recurrent.h"
#include "engine/rows/tensor.h"
#include "engine/rows/training.h"

#define ADDRESS(name) &nnt_op_##name,

// clang-format off
const nnt_op_def *const nnt_op_table[] = {
    &nnt_op_input,
    &nnt_op_output,
    &nnt_op_report_loss,
    &nnt_op_count_correct,

    &nnt_op_reshape,
    &nnt_op_relayout,
    &nnt_op_permute,

    &nnt_op_fill,
    &nnt_op_add,
    &nnt_op_channel_sum,

    &nnt_op_relu,
    &nnt_op_relu_grad,
    &nnt_op_sigmoid,
    &nnt_op_sigmoid_grad,
    &nnt_op_tanh,
    &nnt_op_tanh_grad,
    &nnt_op_softmax,
    &nnt_op_softmax_grad,

    &nnt_op_matmul,
    &nnt_op_matmul_tile,
    &nnt_op_matmul_tile_grad,
    &nnt_op_matmul_tile_grad_input,

    &nnt_op_conv,
    &nnt_op_conv_grad_input,
    &nnt_op_conv_grad_filter,

    &nnt_op_max_pool,
    &nnt_op_max_pool_grad,
    &nnt_op_average_pool,
    &nnt_op_average_pool_grad,
    &nnt_op_global_max_pool,
    &nnt_op_global_max_pool_grad,

    &nnt_op_moments,
    &nnt_op_batch_norm,
    &nnt_op_batch_norm_grad,

    &nnt_op_dropout,
    &nnt_op_normalize_range,
    &nnt_op_standardize,

    &nnt_op_mse,
    &nnt_op_softmax_cross_entropy,
    &nnt_op_sigmoid_cross_entropy,
    &nnt_op_loss_grad,
    &nnt_op_l2_penalty,

    &nnt_op_sgd,
    &nnt_op_adam,
    &nnt_op_moving_average,

    &nnt_op_plugin,
    &nnt_op_plugin_grad,
    &nnt_op_plugin_update,

    NNT_TENSOR_OPS(ADDRESS)
    NNT_IMAGE_OPS(ADDRESS)
    NNT_ATTENTION_OPS(ADDRESS)
    NNT_RECURRENT_OPS(ADDRESS)
    NNT_TRAINING_OPS(ADDRESS)
    NNT_PRECISION_OPS(ADDRESS)
    NULL,
};

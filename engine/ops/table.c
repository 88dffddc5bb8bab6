/* The list of all ops, by family. */
#include "engine/ops/activation.h"
#include "engine/ops/arithmetic.h"
#include "engine/ops/attention.h"
#include "engine/ops/batch_matmul.h"
#include "engine/ops/batch_norm.h"
#include "engine/ops/binary.h"
#include "engine/ops/boundary.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/centroid.h"
#include "engine/ops/chain.h"
#include "engine/ops/class_scores.h"
#include "engine/ops/constant.h"
#include "engine/ops/conv.h"
#include "engine/ops/dropout.h"
#include "engine/ops/form.h"
#include "engine/ops/formula.h"
#include "engine/ops/gradient.h"
#include "engine/ops/grouped_conv.h"
#include "engine/ops/half.h"
#include "engine/ops/integer.h"
#include "engine/ops/labels.h"
#include "engine/ops/layer_norm.h"
#include "engine/ops/line.h"
#include "engine/ops/lookup.h"
#include "engine/ops/loss.h"
#include "engine/ops/loss_weights.h"
#include "engine/ops/matmul.h"
#include "engine/ops/matmul_fused.h"
#include "engine/ops/matmul_tile.h"
#include "engine/ops/mol_attention.h"
#include "engine/ops/movement.h"
#include "engine/ops/parts.h"
#include "engine/ops/plugin.h"
#include "engine/ops/pooling.h"
#include "engine/ops/positions.h"
#include "engine/ops/prefix.h"
#include "engine/ops/preprocess.h"
#include "engine/ops/probe.h"
#include "engine/ops/recurrence.h"
#include "engine/ops/relu_mask.h"
#include "engine/ops/resample.h"
#include "engine/ops/rescale.h"
#include "engine/ops/stretch.h"
#include "engine/ops/unary.h"
#include "engine/ops/update.h"
#include "engine/ops/zoneout.h"

const nnt_op_def *const nnt_op_table[] = {
    &nnt_op_relu,
    &nnt_op_relu_grad,
    &nnt_op_relu_mask,
    &nnt_op_masked_relu_grad,
    &nnt_op_sigmoid,
    &nnt_op_sigmoid_grad,
    &nnt_op_tanh,
    &nnt_op_tanh_grad,
    &nnt_op_softmax,
    &nnt_op_softmax_grad,
    &nnt_op_leaky_relu,
    &nnt_op_leaky_relu_grad,
    &nnt_op_elu,
    &nnt_op_elu_grad,
    &nnt_op_selu,
    &nnt_op_selu_grad,
    &nnt_op_softplus,
    &nnt_op_softplus_grad,
    &nnt_op_swish,
    &nnt_op_swish_grad,
    &nnt_op_gelu,
    &nnt_op_gelu_grad,
    &nnt_op_tanh_gelu,
    &nnt_op_tanh_gelu_grad,
    &nnt_op_sigmoid_gelu,
    &nnt_op_sigmoid_gelu_grad,
    &nnt_op_mish,
    &nnt_op_mish_grad,

    &nnt_op_fill,
    &nnt_op_add,
    &nnt_op_channel_sum,

    &nnt_op_attention,
    &nnt_op_attention_grad,

    &nnt_op_batch_matmul,

    &nnt_op_moments,
    &nnt_op_batch_norm,
    &nnt_op_batch_norm_grad,
    &nnt_op_fold_norm,

    &nnt_op_broadcast_add,
    &nnt_op_subtract,
    &nnt_op_multiply,
    &nnt_op_divide,

    &nnt_op_input,
    &nnt_op_output,
    &nnt_op_input_gradient,
    &nnt_op_report_loss,
    &nnt_op_count_correct,
    &nnt_op_probe,

    &nnt_op_expand,
    &nnt_op_reduce,

    &nnt_op_class_totals,
    &nnt_op_update_centroids,
    &nnt_op_centroid_scores,

    &nnt_op_conv,
    &nnt_op_conv_grad_input,
    &nnt_op_conv_grad_filter,
    &nnt_op_conv_transpose,

    &nnt_op_dropout,

    &nnt_op_loss_scale,
    &nnt_op_squared_norm,
    &nnt_op_clip_by_norm,
    &nnt_op_sum_gradient,
    &nnt_op_end_on_overflow,
    &nnt_op_end_if_partial,
    &nnt_op_hold_if_small,

    &nnt_op_grouped_conv,
    &nnt_op_grouped_conv_grad_input,
    &nnt_op_grouped_conv_grad_filter,

    &nnt_op_round_half,
    &nnt_op_pack_half,
    &nnt_op_unpack_half,
    &nnt_op_packed_relu_grad,

    &nnt_op_layer_norm,
    &nnt_op_layer_norm_grad,
    &nnt_op_add_layer_norm,
    &nnt_op_chain,

    &nnt_op_embedding,
    &nnt_op_embedding_grad,
    &nnt_op_gather,
    &nnt_op_gather_grad,

    &nnt_op_mse,
    &nnt_op_softmax_cross_entropy,
    &nnt_op_sigmoid_cross_entropy,
    &nnt_op_loss_grad,
    &nnt_op_l2_penalty,
    &nnt_op_kld,
    &nnt_op_kld_grad,
    &nnt_op_constant_derivative,
    &nnt_op_weighted_loss,

    &nnt_op_class_weights,
    &nnt_op_given_loss,
    &nnt_op_given_loss_grad,
    &nnt_op_stop_gradient,

    &nnt_op_matmul,

    &nnt_op_matmul_fused,
    &nnt_op_matmul_update,

    &nnt_op_matmul_tile,
    &nnt_op_matmul_tile_grad,
    &nnt_op_matmul_tile_grad_input,

    &nnt_op_mol_attention,
    &nnt_op_mol_attention_grad,

    &nnt_op_reshape,
    &nnt_op_relayout,
    &nnt_op_permute,
    &nnt_op_channel_shuffle,

    &nnt_op_concat,
    &nnt_op_slice,

    &nnt_op_plugin,
    &nnt_op_plugin_grad,
    &nnt_op_plugin_update,

    &nnt_op_max_pool,
    &nnt_op_max_pool_grad,
    &nnt_op_average_pool,
    &nnt_op_average_pool_grad,
    &nnt_op_global_max_pool,
    &nnt_op_global_max_pool_grad,

    &nnt_op_positions,

    &nnt_op_store_prefix,

    &nnt_op_random_flip,
    &nnt_op_random_translate,
    &nnt_op_unit_norm,

    &nnt_op_recurrence,
    &nnt_op_recurrence_grad,
    &nnt_op_gru_weight_grad,

    &nnt_op_normalize_range,
    &nnt_op_standardize,

    &nnt_op_stretch,
    &nnt_op_stretch_grad,
    &nnt_op_cycle,
    &nnt_op_cycle_grad,

    &nnt_op_affine,
    &nnt_op_sqrt,
    &nnt_op_pow,
    &nnt_op_sin,
    &nnt_op_cos,
    &nnt_op_tan,

    &nnt_op_sgd,
    &nnt_op_adam,
    &nnt_op_moving_average,
    &nnt_op_sgd_momentum,

    &nnt_op_zoneout,

    &nnt_op_constant,
    &nnt_op_truncate,
    &nnt_op_nonzero,
    &nnt_op_wrap_index,

    &nnt_op_formula,
    &nnt_op_flat_formula,
    &nnt_op_formula_grad,
    &nnt_op_line,
    &nnt_op_line_place,
    &nnt_op_line_grad,
    &nnt_op_resample,
    &nnt_op_resample_grad,

    &nnt_op_label_weights,
    &nnt_op_count_labels,
    &nnt_op_class_scores,
    &nnt_op_class_scores_grad,
    &nnt_op_class_loss,
    &nnt_op_class_loss_grad,

    &nnt_op_widen,

    NULL,
};

/* The table of reference kernels. */
#include "engine/kernels/ref/ref.h"

const nnt_kernels nnt_kernels_ref = {
    .name = "ref",
    .span = &nnt_span_ref,
    .half = &nnt_half_ref,
    .matmul = &nnt_matmul_ref,
    .conv = &nnt_conv_ref,
    .depthwise = &nnt_depthwise_ref,
    .row_norm = &nnt_row_norm_ref,
    .attention = &nnt_attention_ref,
    .pooling = &nnt_pooling_ref,
    .channel = &nnt_channel_ref,
    .gates = &nnt_gates_ref,
};

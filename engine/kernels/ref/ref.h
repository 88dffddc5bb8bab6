/* The groups of reference kernels. They run on the calling thread and need no scratch. */
#pragma once

#include "engine/kernels/kernels.h"

extern const nnt_span_kernels nnt_span_ref;
extern const nnt_half_kernels nnt_half_ref;
extern const nnt_matmul_kernels nnt_matmul_ref;
extern const nnt_conv_kernels nnt_conv_ref;
extern const nnt_conv_kernels nnt_depthwise_ref;
extern const nnt_row_norm_kernels nnt_row_norm_ref;
extern const nnt_attention_kernels nnt_attention_ref;
extern const nnt_pooling_kernels nnt_pooling_ref;
extern const nnt_channel_kernels nnt_channel_ref;
extern const nnt_gate_kernels nnt_gates_ref;

/* Unlike fmax, this keeps a NaN. */
static inline float nnt_ref_relu(float x)
{
    return x < 0 ? 0 : x;
}

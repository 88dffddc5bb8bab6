/* The groups of kernels that make up the table of the instruction set being compiled. */
#pragma once

#include "engine/kernels/kernels.h"
#include "engine/kernels/simd/vec.h"

extern const nnt_span_kernels NNT_ISA_SYMBOL(nnt_span);
extern const nnt_half_kernels NNT_ISA_SYMBOL(nnt_half);
extern const nnt_matmul_kernels NNT_ISA_SYMBOL(nnt_matmul);
extern const nnt_conv_kernels NNT_ISA_SYMBOL(nnt_conv);
extern const nnt_conv_kernels NNT_ISA_SYMBOL(nnt_depthwise);
extern const nnt_row_norm_kernels NNT_ISA_SYMBOL(nnt_row_norm);
extern const nnt_attention_kernels NNT_ISA_SYMBOL(nnt_attention);
extern const nnt_pooling_kernels NNT_ISA_SYMBOL(nnt_pooling);
extern const nnt_channel_kernels NNT_ISA_SYMBOL(nnt_channel);
extern const nnt_gate_kernels NNT_ISA_SYMBOL(nnt_gates);

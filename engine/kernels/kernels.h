/* The arithmetic of the engine: one table of kernels for each instruction set.
 *
 * Tensors are dense float32, aligned only to their element, and no kernel touches a byte outside
 * them. Kernels allocate nothing and cannot fail. A NaN in an input reaches the output, through
 * relu and max too, so that a diverging run is noticed. The same arguments and thread count give
 * the same bits. */
#pragma once

#include "engine/kernels/attention.h"
#include "engine/kernels/channel.h"
#include "engine/kernels/conv.h"
#include "engine/kernels/gates.h"
#include "engine/kernels/half.h"
#include "engine/kernels/matmul.h"
#include "engine/kernels/pooling.h"
#include "engine/kernels/row_norm.h"
#include "engine/kernels/span.h"

typedef struct {
    const char *name; /* "ref", "avx2", "avx512" */
    const nnt_span_kernels *span;
    const nnt_half_kernels *half;
    const nnt_matmul_kernels *matmul;
    const nnt_conv_kernels *conv;
    /* Each channel by itself: out_c is in_c, and filters are [kernel_h, kernel_w, in_c]. */
    const nnt_conv_kernels *depthwise;
    const nnt_row_norm_kernels *row_norm;
    const nnt_attention_kernels *attention;
    const nnt_pooling_kernels *pooling;
    const nnt_channel_kernels *channel;
    const nnt_gate_kernels *gates;
} nnt_kernels;

/* Plain loops that define what every kernel computes. */
extern const nnt_kernels nnt_kernels_ref;

/* Picks the best table for this CPU, or the one that the environment's NNT_ISA names, and loads
 * OpenBLAS for it. Call it before starting any thread. */
int nnt_kernels_select(const nnt_kernels **out, nnt_error *err);

/* The name of the kernels that OpenBLAS chose, for the log, or "none" before it is loaded. */
const char *nnt_blas_core_name(void);

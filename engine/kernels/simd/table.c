/* The table of kernels for the instruction set being compiled. */
#include "engine/kernels/simd/groups.h"

#define QUOTE(word) #word
#define NAME_OF(isa) QUOTE(isa)

const nnt_kernels NNT_ISA_SYMBOL(nnt_kernels) = {
    .name = NAME_OF(NNT_ISA),
    .span = &NNT_ISA_SYMBOL(nnt_span),
    .half = &NNT_ISA_SYMBOL(nnt_half),
    .matmul = &NNT_ISA_SYMBOL(nnt_matmul),
    .conv = &NNT_ISA_SYMBOL(nnt_conv),
    .depthwise = &NNT_ISA_SYMBOL(nnt_depthwise),
    .row_norm = &NNT_ISA_SYMBOL(nnt_row_norm),
    .attention = &NNT_ISA_SYMBOL(nnt_attention),
    .pooling = &NNT_ISA_SYMBOL(nnt_pooling),
    .channel = &NNT_ISA_SYMBOL(nnt_channel),
    .gates = &NNT_ISA_SYMBOL(nnt_gates),
};

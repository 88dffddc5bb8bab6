/* The table of kernels for the instruction set being compiled. */
#include "engine/kernels/ref/ref.h"
#include "engine/kernels/simd/groups.h"

#define QUOTE(word) #word
#define NAME_OF(isa) QUOTE(isa)

const nnt_kernels NNT_ISA_SYMBOL(nnt_kernels) = {
    .name = NAME_OF(NNT_ISA),
    .span = &nnt_span_ref,
    .matmul = &nnt_matmul_ref,
    .conv = &nnt_conv_ref,
    .pooling = &nnt_pooling_ref,
    .channel = &nnt_channel_ref,
};

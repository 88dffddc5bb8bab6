/* The table of kernels for the instruction set being compiled. */
#include "engine/kernels/ref/ref.h"
#include "engine/kernels/simd/groups.h"

#define QUOTE(word) #word
#define NAME_OF(isa) QUOTE(isa)

const nnt_kernels NNT_ISA_SYMBOL(nnt_kernels) = {
    .name = NAME_OF(NNT_ISA),
    .span = &NNT_ISA_SYMBOL(nnt_span),
    .matmul = &nnt_matmul_ref,
    .conv = &nnt_conv_ref,
    .pooling = &NNT_ISA_SYMBOL(nnt_pooling),
    .channel = &NNT_ISA_SYMBOL(nnt_channel),
};

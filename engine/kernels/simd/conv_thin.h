/* Convolutions with too few channels to fill a vector. */
#pragma once

#include "engine/kernels/kernels.h"
#include "engine/kernels/simd/vec.h"

bool NNT_ISA_SYMBOL(nnt_conv_is_thin)(const nnt_window *window);

/* Only for windows that are thin. */
extern const nnt_conv_kernels NNT_ISA_SYMBOL(nnt_thin_conv);

/* Convolutions of 3x3 taps by Winograd's method, which trades most multiplications for a few
 * additions. Results differ from the direct sums by one or two millionths of their root mean
 * square. A NaN or an infinity spreads to the whole tile that reads it. */
#pragma once

#include "engine/kernels/conv.h"
#include "engine/kernels/simd/vec.h"

/* Whether the method applies to this pass and is faster than the direct one. */
bool NNT_ISA_SYMBOL(nnt_winograd_pays)(const nnt_window *window, nnt_conv_pass pass);

/* Only for passes where it pays. */
extern const nnt_conv_kernels NNT_ISA_SYMBOL(nnt_winograd_conv);

/* Ops on a layer's weight that, if it is large, take it in tiles along its first axis, so that a
 * budget need not hold it whole. A weight given to one of these must be used in no other way.
 * Products and convolutions include any adapter that the key `lora` gives the weight. */
#pragma once

#include "engine/kernels/kernels.h"
#include "engine/layers/layer.h"

/* x weight + bias. Here and below, the bias has one axis, or is NULL. */
nnt_tensor *nnt_lower_product(nnt_lowering *at, nnt_tensor *x, nnt_tensor *weight,
                              nnt_tensor *bias);

/* The same for a weight stored [outputs, inputs]. It may also be the table of a lookup. */
nnt_tensor *nnt_lower_product_transposed(nnt_lowering *at, nnt_tensor *x, nnt_tensor *weight,
                                         nnt_tensor *bias);

nnt_tensor *nnt_lower_lookup(nnt_lowering *at, nnt_tensor *table, nnt_tensor *indices);

/* Without groups. */
nnt_tensor *nnt_lower_convolution(nnt_lowering *at, nnt_window window, nnt_tensor *x,
                                  nnt_tensor *filter, nnt_tensor *bias);

/* Low-rank adapters (LoRA), as a layer is lowered. */
#pragma once

#include "engine/kernels/kernels.h"
#include "engine/layers/layer.h"

/* These take y, the result of a weight on x, and add its adapter's if the key `lora` gives it one.
 */
nnt_tensor *nnt_adapt_product(nnt_lowering *at, nnt_tensor *y, nnt_tensor *x,
                              const nnt_tensor *weight, nnt_weight_order order);
nnt_tensor *nnt_adapt_convolution(nnt_lowering *at, nnt_tensor *y, nnt_tensor *x,
                                  const nnt_tensor *filter, nnt_window window);

/* Returns W + scale B A for a weight of three axes that has an adapter, and otherwise the weight.
 * The first one or two axes count its outputs. This suits any op, but costs a gradient of the size
 * of W. */
nnt_tensor *nnt_adapt_sequence_weight(nnt_lowering *at, nnt_tensor *weight, size_t output_axes);

/* During the survey, adds a copy to the model's list. */
void nnt_lower_list_adapter(nnt_lowering *at, const nnt_adapter *adapter);

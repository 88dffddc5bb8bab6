/* What the losses of loss.c share with cross-entropy on logits, in logits.c. */
#pragma once

#include "engine/layers/layer.h"

/* Reports the loss, averaged over the labels that count, and the accuracy. The classes lie along
 * `axis`. Those of a large vocabulary are taken in tiles, so that the logits are never whole. */
void nnt_lower_logits_loss(nnt_lowering *at, nnt_tensor *logits, size_t axis);

/* The model's class_weights, if they apply to this output, and otherwise NULL. */
const double *nnt_lower_class_weights(nnt_lowering *at, size_t classes);

/* [samples, 1, 1, 1]: the caller's weight for each sample. */
nnt_tensor *nnt_lower_sample_weights(nnt_lowering *at, size_t samples);

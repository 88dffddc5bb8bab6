/* Inference. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_INFER_H
#define NNT_INFER_H

#include <nnt/client.h>
#include <nnt/tensor.h>

NNT_BEGIN_C

/* Runs the current weights. Each input is one sample, or its first axis counts samples. Fills
 * `outputs` with the model's first `n_outputs`, as float32 of shape [samples, C, H, W]; release
 * each with nnt_tensor_clear(). All come from one checkpoint.
 *
 * Large tensors travel by shared memory, which takes as much again as they do while the call lasts.
 * Where that cannot be had, as with a daemon of version 0.1, they go in parts: a sample is then
 * limited to 16 MiB, and the call fails with -EAGAIN if the weights keep changing. */
int nnt_infer(nnt_client *client, const char *model, const nnt_tensor *inputs, size_t n_inputs,
              nnt_tensor *outputs, size_t n_outputs, nnt_error *err);

/* The same, with the option memory=SIZE, as in nnt_train(). */
int nnt_infer_with(nnt_client *client, const char *model, nnt_options options,
                   const nnt_tensor *inputs, size_t n_inputs, nnt_tensor *outputs, size_t n_outputs,
                   nnt_error *err);

NNT_END_C

#endif

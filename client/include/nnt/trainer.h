/* Training step by step. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_TRAINER_H
#define NNT_TRAINER_H

#include <nnt/client.h>
#include <nnt/tensor.h>

NNT_BEGIN_C

/* A private copy of a model's weights, with an optimizer. Nothing else sees it until a commit. It
 * serves one thread at a time, and has a connection of its own: it may outlive its client, and ends
 * with the process, the daemon or its model. After a time-out it can only be closed.
 *
 * A call with bad arguments, or in the wrong order, fails and leaves weights and gradients as they
 * were. Tensors that calls fill are float32; release each with nnt_tensor_clear(). */
typedef struct nnt_trainer nnt_trainer;

/* Starts from the model's current weights. Options:
 *   seed=N, threads=N, memory=SIZE  as in nnt_train()
 *   input_gradients=false           saves the work of finding the inputs' gradients
 * Any other is a setting, as in nnt_train(). batch_size=N is the most samples in a forward pass,
 * and continue_train=true takes over the optimizer's stored state. */
int nnt_trainer_open(nnt_client *client, const char *model, nnt_options options,
                     nnt_trainer **trainer, nnt_error *err);

/* Discards what was not committed. Accepts NULL. */
void nnt_trainer_close(nnt_trainer *trainer);

/* Each tensor is one sample, or its first axis counts samples. This layout never changes. */
typedef struct nnt_trainer_batch {
    const nnt_tensor *inputs;
    size_t n_inputs;
    const nnt_tensor *labels; /* One for each output, or none. Class numbers may replace rows. */
    size_t n_labels;
    const nnt_tensor *sample_weights; /* NULL, or a factor from 0 for each sample's loss. */
} nnt_trainer_batch;

/* Runs the model as in training: with dropout, and moving its batch statistics. Fills `outputs`
 * with the first `n_outputs`, of shape [samples, C, H, W]. `loss` may be NULL, and is NaN without
 * labels. Option:
 *   training=false  run as in inference; no backward pass can follow */
int nnt_trainer_forward(nnt_trainer *trainer, const nnt_trainer_batch *batch, nnt_options options,
                        nnt_tensor *outputs, size_t n_outputs, double *loss, nnt_error *err);

/* Adds the gradients of the last forward pass to those so far. It starts from the loss or, if they
 * are given, from a gradient for each output; one whose `data` is NULL is all zeros. Options:
 *   loss=true  start from the loss as well as from the given gradients
 *   scale=X    multiply what this pass finds by X, which is above 0 */
int nnt_trainer_backward(nnt_trainer *trainer, const nnt_tensor *output_gradients,
                         size_t n_gradients, nnt_options options, nnt_error *err);

/* For the rate that the model's optimizer and schedule give. */
#define NNT_SCHEDULED_RATE (-1.0)

/* Has the optimizer make one update from the gradients, and then forgets them. */
int nnt_trainer_update(nnt_trainer *trainer, double learning_rate, nnt_error *err);

/* Forgets the weights' gradients. */
int nnt_trainer_reset(nnt_trainer *trainer, nnt_error *err);

/* For "layer:weight", the sum so far, without clipping, decay or regularizer. For an input's name,
 * that of the last backward pass. Fails with -ENODATA for one that no gradient reaches. */
int nnt_trainer_gradient(nnt_trainer *trainer, const char *name, nnt_tensor *gradient,
                         nnt_error *err);

/* `name` is "layer:weight", or "layer:weight:m" for optimizer state. After writing a weight, a
 * backward pass needs a new forward pass. */
int nnt_trainer_read(nnt_trainer *trainer, const char *name, nnt_tensor *value, nnt_error *err);
int nnt_trainer_write(nnt_trainer *trainer, const char *name, const nnt_tensor *value,
                      nnt_error *err);

/* Stores the weights and optimizer state as the model's current checkpoint, durably, and gives its
 * id; `checkpoint` may be NULL. If the store fails, the trainer ends. Option:
 *   current=false  leave the current checkpoint alone, and keep this one until it is removed */
int nnt_trainer_commit(nnt_trainer *trainer, nnt_options options, uint64_t *checkpoint,
                       nnt_error *err);

NNT_END_C

#endif

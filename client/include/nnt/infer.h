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

/* What a model made of one sample. It lasts until the callback returns, and gains members at its
 * end in later versions. */
typedef struct nnt_prediction {
    const char *path;   /* As it was given. */
    uint64_t sample;    /* Within that, from 0. */
    const char *origin; /* The image's file, or the table's rows, for people. Empty for an array. */
    size_t n_outputs;
    const nnt_tensor *outputs; /* As the model gave them: float32, with no axis for samples. */

    /* The first output, as a score for each class. Logits have become probabilities, and a lone
     * output that decides between two classes has become both scores. It is unchanged if it is no
     * single row, or for .npy and IDX files with a model whose classes have no names. */
    size_t n_scores;
    const float *scores;
    size_t n_classes; /* How many of the first scores have names. */
    const char *const *classes;
    bool is_regression; /* The scores are then predicted values, and not those of classes. */
} nnt_prediction;

/* Returns 0 to go on; anything else fails the call with -ECANCELED. */
typedef int (*nnt_prediction_callback)(void *context, const nnt_prediction *prediction);

/* Runs the current weights on each sample of each path in turn, in memory that does not grow with
 * them, and calls back on this thread. A path is an image, a folder of images, a table, or an .npz,
 * .npy or IDX file; a model with several inputs may take an array for each. Images and tables are
 * read as the training data was. If the weights change midway, it fails with -EAGAIN. Options:
 *   limit=N      stop after N samples
 *   memory=SIZE  as in nnt_train()
 * and scale and those for the inputs of images and tables, as in nnt_dataset_add(). */
int nnt_infer_files(nnt_client *client, const char *model, const char *const *paths, size_t n_paths,
                    nnt_options options, nnt_prediction_callback callback, void *context,
                    nnt_error *err);

NNT_END_C

#endif

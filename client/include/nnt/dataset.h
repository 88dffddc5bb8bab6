/* Stored samples. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_DATASET_H
#define NNT_DATASET_H

#include <nnt/client.h>
#include <nnt/preprocessing.h>
#include <nnt/tensor.h>

NNT_BEGIN_C

/* One part of each sample. */
typedef struct nnt_field_info {
    const char *name;
    bool is_label;
    nnt_dtype dtype;
    nnt_shape shape; /* Of one sample. */
    float scale;
    double min; /* Of the stored values, before scaling. NaN if unknown. */
    double max;
} nnt_field_info;

typedef struct nnt_dataset_info {
    const char *name;
    uint64_t samples;
    uint64_t size_bytes;
    int64_t created_unix_ms;
    size_t n_fields;
    nnt_field_info **fields;

    /* Each sample has an id that it keeps. They count from 1 and are never used again. */
    uint64_t first_id; /* Of the oldest sample, or `last_id` + 1 if there is none. */
    uint64_t last_id;  /* The last that was given out. */
    uint64_t
        first_added_id; /* From a call that adds samples, whose ids end with `last_id`; else 0. */
    uint64_t dropped;   /* How many samples the caps have removed. */
    uint64_t forgotten;
    uint64_t max_samples; /* A cap of 0 is none. */
    uint64_t max_bytes;
    uint64_t max_age_ms;

    nnt_preprocessing_info preprocessing; /* Empty in a list. */
} nnt_dataset_info;

typedef struct nnt_dataset_list {
    size_t count;
    nnt_dataset_info **items;
} nnt_dataset_list;

/* Stores all the samples of `source`, or on failure none. It is a folder of images with a
 * folder for each class, a CSV or TSV table, an .npz file, an IDX or .npy file, gzipped or not, or
 * one for each input ("a.npy,b.npy"), or a raw .dat file, or "random:N". Options:
 *   labels=FILE  class numbers, names or targets, for an IDX or .npy source; likewise a list
 *   model=NAME   which the samples must fit; it gives a .dat or random source its shapes
 *   scale=X      multiplies the inputs as they are read (1/255 for bytes, else 1)
 *   seed=N       for a random source
 *   append=true  add to the dataset if it exists
 *   classes=A,B  the names of the classes, in the order of their numbers
 * and the caps of nnt_dataset_limit(). For images and tables:
 *   standardise=true, or mean=X,... and deviation=X,...  for each channel or column
 * For images:
 *   shape=C:H:W, resize=stretch|crop
 * For tables:
 *   label=NAMES, columns=NAMES, ignore=NAMES  which columns are labels, inputs, or neither
 *   window=ROWS, stride=ROWS, group=NAME      to make sequences, within runs of one group
 *   separator=CHAR, decimal=CHAR              where they are not to be found out
 *   encoding=NAME                             likewise, as iconv names it
 * What these leave open is as in the dataset that is appended to, or else as in the model. An
 * option that does not apply to the source is an error. */
int nnt_dataset_add(nnt_client *client, const char *name, const char *source, nnt_options options,
                    nnt_dataset_info **dataset, nnt_error *err);

/* The same from memory. The first axis of every tensor counts the samples. Its options are append
 * and the caps. */
int nnt_dataset_add_tensors(nnt_client *client, const char *name, const nnt_tensor *inputs,
                            size_t n_inputs, const nnt_tensor *labels, size_t n_labels,
                            nnt_options options, nnt_dataset_info **dataset, nnt_error *err);

/* Adds one sample, creating the dataset if it is missing. The tensors have no axis for samples; a
 * class number is an NNT_INT32 of rank 0. `label` may be NULL. */
int nnt_dataset_append(nnt_client *client, const char *name, const nnt_tensor *sample,
                       const nnt_tensor *label, nnt_error *err);

/* The same for any number of inputs and labels, giving the sample's id unless `id` is NULL. Its
 * options are the caps. */
int nnt_dataset_append_sample(nnt_client *client, const char *name, const nnt_tensor *inputs,
                              size_t n_inputs, const nnt_tensor *labels, size_t n_labels,
                              nnt_options options, uint64_t *id, nnt_error *err);

/* Fills a buffer for each input and label with the next sample, and returns 1. Returns 0, with no
 * sample, at the end, or a negative errno with which the call then fails. */
typedef int (*nnt_generator_callback)(void *context, void *const *inputs, void *const *labels);

/* Makes samples one at a time. The tensors give the type, scale and shape of one sample's inputs
 * and labels; their `data` is not used. This layout never changes. */
typedef struct nnt_generator {
    nnt_generator_callback next;
    void *context;
    const nnt_tensor *inputs;
    size_t n_inputs;
    const nnt_tensor *labels;
    size_t n_labels;
} nnt_generator;

/* Stores all that a generator makes, or on failure nothing, in memory that does not grow with it.
 * The callback runs on this thread, during this call only. Its options are append and the caps. */
int nnt_dataset_add_generator(nnt_client *client, const char *name, const nnt_generator *generator,
                              nnt_options options, nnt_dataset_info **dataset, nnt_error *err);

/* Caps a dataset, now and from now on, by dropping its oldest samples. A cap that is not named
 * stays as it is, and "none" lifts one. Options:
 *   max_samples=N
 *   max_bytes=SIZE  such as 64M. A sample takes 8 bytes more than its values
 *   max_age=TIME    since a sample was added, such as 90s, 15m, 12h or 30d */
int nnt_dataset_limit(nnt_client *client, const char *name, nnt_options options,
                      nnt_dataset_info **dataset, nnt_error *err);

/* Erases up to 65,536 samples, which runs under way stop using too. Ids that are gone already are
 * skipped. If one was never given out, it fails with -ENOENT and erases none. */
int nnt_dataset_forget(nnt_client *client, const char *name, const uint64_t *ids, size_t n_ids,
                       nnt_dataset_info **dataset, nnt_error *err);

/* An unlisted dataset, which takes one connection. It lasts until it is freed or the daemon ends,
 * and after that for as long as a run that uses it. */
typedef struct nnt_temporary nnt_temporary;

/* As nnt_dataset_add_tensors() and nnt_dataset_add_generator(). They have no options yet. */
int nnt_temporary_from_tensors(nnt_client *client, const nnt_tensor *inputs, size_t n_inputs,
                               const nnt_tensor *labels, size_t n_labels, nnt_options options,
                               nnt_temporary **temporary, nnt_error *err);
int nnt_temporary_from_generator(nnt_client *client, const nnt_generator *generator,
                                 nnt_options options, nnt_temporary **temporary, nnt_error *err);

/* What to give as data, valid or test to nnt_train() and nnt_eval(). It ends with `temporary`. */
const char *nnt_temporary_name(const nnt_temporary *temporary);

/* Accepts NULL. */
void nnt_temporary_free(nnt_temporary *temporary);

int nnt_list_datasets(nnt_client *client, nnt_dataset_list **datasets, nnt_error *err);
int nnt_dataset_show(nnt_client *client, const char *name, nnt_dataset_info **dataset,
                     nnt_error *err);
int nnt_dataset_remove(nnt_client *client, const char *name, nnt_error *err);

NNT_END_C

#endif

/* Stored samples. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_DATASET_H
#define NNT_DATASET_H

#include <nnt/client.h>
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
} nnt_dataset_info;

typedef struct nnt_dataset_list {
    size_t count;
    nnt_dataset_info **items;
} nnt_dataset_list;

/* Stores all the samples of `source`, or on failure none. It is an IDX or .npy file, gzipped or
 * not, or one for each input ("a.npy,b.npy"), or a raw .dat file, or "random:N". Options:
 *   labels=FILE  class numbers or rows of targets, for an IDX or .npy source; likewise a list
 *   model=NAME   which the samples must fit; it gives a .dat or random source its shapes
 *   scale=X      multiplies the inputs as they are read (1/255 for bytes, else 1)
 *   seed=N       for a random source
 *   append=true  add to the dataset if it exists */
int nnt_dataset_add(nnt_client *client, const char *name, const char *source, nnt_options options,
                    nnt_dataset_info **dataset, nnt_error *err);

/* The same from memory. The first axis of every tensor counts the samples. Its option is append. */
int nnt_dataset_add_tensors(nnt_client *client, const char *name, const nnt_tensor *inputs,
                            size_t n_inputs, const nnt_tensor *labels, size_t n_labels,
                            nnt_options options, nnt_dataset_info **dataset, nnt_error *err);

/* Adds one sample, creating the dataset if it is missing. The tensors have no axis for samples; a
 * class number is an NNT_INT32 of rank 0. `label` may be NULL. */
int nnt_dataset_append(nnt_client *client, const char *name, const nnt_tensor *sample,
                       const nnt_tensor *label, nnt_error *err);

int nnt_list_datasets(nnt_client *client, nnt_dataset_list **datasets, nnt_error *err);
int nnt_dataset_show(nnt_client *client, const char *name, nnt_dataset_info **dataset,
                     nnt_error *err);
int nnt_dataset_remove(nnt_client *client, const char *name, nnt_error *err);

NNT_END_C

#endif

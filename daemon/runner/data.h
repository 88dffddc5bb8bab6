/* A dataset, stored or generated, as a source of the model's inputs and labels. */
#pragma once

#include "daemon/runner/task.h"

typedef struct nnt_data nnt_data;

/* Checks that the samples fit the model and that the labels are in range. `stream` tells generated
 * training, validation and test samples apart. Without a `spec`, `*out` is NULL. */
int nnt_data_new(const nnt_task *task, const Nnt__Pb__JobData *spec, uint64_t stream,
                 nnt_data **out, nnt_error *err);
void nnt_data_free(nnt_data *data);
NNT_DEFINE_AUTO(nnt_data, nnt_data_free)

const nnt_source *nnt_data_source(const nnt_data *data);

/* It never changes. Where a sample has been dropped or forgotten since, another stands in. */
uint64_t nnt_data_samples(const nnt_data *data);

typedef struct {
    uint64_t number; /* Below nnt_data_samples(), whatever the order. */
    uint64_t id;     /* Of the sample that is read for that number now. Never 0. */
} nnt_sample_identity;

nnt_sample_identity nnt_data_identify(const nnt_data *data, uint64_t position);

/* Whether no sample is left to stand in. Reads then give zeros, so stop using it. Accepts NULL. */
bool nnt_data_is_exhausted(const nnt_data *data);

/* Samples come in stored order until this is called. */
void nnt_data_shuffle(nnt_data *data, uint64_t key);

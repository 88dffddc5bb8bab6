/* The preprocessing of stored datasets and checkpoints. Use it on the store thread. */
#pragma once

#include "daemon/call.h"
#include "daemon/convert.h"

/* These two leave `*out` NULL if there is none. */
int nnt_dataset_preprocessing(nnt_store *store, uid_t owner, uint64_t dataset, nnt_region *region,
                              Nnt__Pb__Preprocessing **out, nnt_error *err);
int nnt_checkpoint_preprocessing(nnt_store *store, uid_t owner, uint64_t checkpoint,
                                 nnt_region *region, Nnt__Pb__Preprocessing **out, nnt_error *err);

/* Completes a reply that is that dataset. */
int nnt_reply_add_preprocessing(nnt_call *call, nnt_store *store, uint64_t dataset, nnt_error *err);

/* Checks a request's preprocessing, and that it suits the fields. */
int nnt_dataset_open_check_preprocessing(const Nnt__Pb__DatasetOpen *request, nnt_error *err);

/* Checks that samples that were read as the packed `offered` says belong in the writer's dataset as
 * it is now, and tells the writer what to store. Another append may add classes at any time, so
 * call it again just before the commit. `offered` and `region` must last till then. */
int nnt_dataset_writer_offer(nnt_dataset_writer *writer, nnt_store *store, uid_t owner,
                             nnt_blob offered, nnt_region *region, nnt_error *err);

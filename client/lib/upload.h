/* Sends bulk data without waiting for each piece to be acknowledged. After a failure the link is
 * of no further use: closing it makes the daemon drop what it has. */
#pragma once

#include "client/lib/client.h"
#include "client/lib/data/source.h"

/* Sends a file's bytes, for a later request on `link` to name by `*id`. */
int nnt_upload_file(nnt_client *client, nnt_link *link, const char *path, uint64_t *id,
                    nnt_error *err);

/* The same in steps, for several files in one upload. `*size_bytes` is that of the one file. */
int nnt_upload_open(nnt_link *link, uint64_t *id, nnt_error *err);
int nnt_upload_append(nnt_client *client, nnt_link *link, uint64_t id, const char *path,
                      uint64_t *size_bytes, nnt_error *err);

/* Sends all the samples of `source`, and commits them. `dataset` may be NULL. */
int nnt_upload_dataset(nnt_client *client, nnt_link *link, const char *name,
                       Nnt__Pb__DatasetOpen__Mode mode, nnt_source *source,
                       nnt_dataset_info **dataset, nnt_error *err);

/* The same, for what `body` says besides the fields. */
int nnt_upload_samples(nnt_client *client, nnt_link *link, const Nnt__Pb__DatasetOpen *body,
                       nnt_source *source, nnt_dataset_info **dataset, nnt_error *err);

/* The same, finding its own connection. A few samples take one round trip. */
int nnt_upload_named_dataset(nnt_client *client, const Nnt__Pb__DatasetOpen *body,
                             nnt_source *source, nnt_dataset_info **dataset, nnt_error *err);

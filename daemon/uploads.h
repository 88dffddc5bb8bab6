/* What a connection has sent and only it can name: its uploads and its temporary datasets. They
 * live on the store thread, which sees a connection's requests in the order in which they came. */
#pragma once

#include "storage/datasets.h"

typedef struct nnt_uploads nnt_uploads;

/* Any thread may call this. Until they have been used, free() is enough to release them. */
nnt_uploads *nnt_uploads_new(void);

/* Discards whatever no request completed. */
void nnt_uploads_free(nnt_uploads *uploads, nnt_store *store);

/* Ends an upload of bytes, and gives the caller its file. */
int nnt_uploads_take_file(nnt_uploads *uploads, uint64_t id, int *fd, nnt_error *err);

/* Gives the caller another descriptor of that file, and leaves the upload open. */
int nnt_uploads_share_file(nnt_uploads *uploads, uint64_t id, int *fd, nnt_error *err);

/* The id of the temporary dataset that has this name, or 0. Accepts NULL. */
uint64_t nnt_uploads_find_temporary(const nnt_uploads *uploads, const char *name);

/* Likewise for one that any connection lends. The caller must still check its owner. */
uint64_t nnt_uploads_find_lent(nnt_store *store, const char *name);

void nnt_uploads_release_temporary(nnt_uploads *uploads, nnt_store *store, uint64_t id);

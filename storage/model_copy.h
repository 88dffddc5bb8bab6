/* Copies a model, a slice at a time with any other calls in between. The copy has one checkpoint,
 * which shares its chunks with the one that was current at the start, whatever becomes of that or
 * of its model. Nothing is visible until every chunk has been verified. */
#pragma once

#include "storage/models.h"

typedef struct nnt_store_copy nnt_store_copy;

/* Either owner may be NNT_STORE_EVERYONE, to publish or to copy what is published. The chunks stay
 * the publisher's, and count against that quota, for as long as any copy uses them. */
int nnt_store_copy_new(nnt_store *store, uid_t owner, const char *from, uid_t new_owner,
                       const char *to, nnt_store_copy **out, nnt_error *err);
void nnt_store_copy_free(nnt_store_copy *copy);
NNT_DEFINE_AUTO(nnt_store_copy, nnt_store_copy_free)

/* Reads about 1 MiB. Returns 1 while there is more, and 0 once the copy has been made. */
int nnt_store_copy_advance(nnt_store_copy *copy, nnt_error *err);

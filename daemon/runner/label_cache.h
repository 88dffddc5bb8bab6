/* Keeps the labels of the batch's records, which arrive with its inputs, so that a step reads and
 * checks each record only once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

typedef struct nnt_label_cache nnt_label_cache;

/* For the bytes of a record from `offset_bytes` on. If a batch of them would take more than a few
 * pages, the cache keeps nothing. Returns NULL if memory is out. Release it with free(). */
nnt_label_cache *nnt_label_cache_new(size_t batch, size_t offset_bytes, size_t record_bytes);

/* Threads may call these side by side for different positions of one batch. */
void nnt_label_cache_put(nnt_label_cache *cache, uint64_t position, uint64_t id,
                         const char *record);

/* Fills the labels' part of `record`, if they are kept. */
bool nnt_label_cache_get(const nnt_label_cache *cache, uint64_t position, uint64_t id,
                         char *record);

/* A region: many small allocations that end together. Zero-initialise it to start. */
#pragma once

#include <stddef.h>

typedef struct nnt_region_block nnt_region_block;

typedef struct {
    nnt_region_block *newest;
} nnt_region;

/* Each returns zeroed memory that is aligned for any type, or NULL. */
void *nnt_region_alloc(nnt_region *region, size_t count, size_t size_bytes);
void *nnt_region_copy(nnt_region *region, const void *data, size_t size_bytes);
char *nnt_region_format(nnt_region *region, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* All that it has taken from the heap. */
size_t nnt_region_bytes(const nnt_region *region);

void nnt_region_clear(nnt_region *region);

/* Frees a tsearch() tree but not its keys, as suits keys that live in a region. */
void nnt_tree_free(void *root);

#define NNT_AUTO_REGION __attribute__((cleanup(nnt_region_clear))) nnt_region

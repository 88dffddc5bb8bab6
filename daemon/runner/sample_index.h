/* Numbers the stored samples of a job from 0, and follows their removal. It takes a little over
 * two bits for each id in their range. Any thread may use it, and nothing but `new` allocates. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/error.h"

typedef struct nnt_sample_index nnt_sample_index;

typedef struct {
    uint64_t id;
    uint64_t record; /* In the dataset's file. */
} nnt_sample_place;

/* `fd` holds an nnt_sample_set. */
int nnt_sample_index_new(int fd, nnt_sample_index **out, nnt_error *err);
void nnt_sample_index_free(nnt_sample_index *index);
NNT_DEFINE_AUTO(nnt_sample_index, nnt_sample_index_free)

/* Finds sample `number` or, if that is gone, one that stands in for it. False if none is left. */
bool nnt_sample_index_find(const nnt_sample_index *index, uint64_t number, nnt_sample_place *out);

bool nnt_sample_index_has(const nnt_sample_index *index, nnt_sample_place place);
bool nnt_sample_index_is_exhausted(const nnt_sample_index *index);

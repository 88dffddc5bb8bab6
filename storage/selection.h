/* Which of a dataset's samples a job uses. */
#pragma once

#include <stdint.h>

/* A run stores these bytes as they are, so the layout never changes and has no padding. All zeros
 * stand for the first samples of a dataset, as many as the run fixed. */
typedef struct {
    uint64_t last_id;      /* Samples that were appended later are left out. */
    double held_out_share; /* 0 takes every sample. */
    uint64_t held_out;     /* 1 takes the samples of that share, and 0 the others. */
} nnt_sample_selection;

/* Learning-rate schedules. */
#pragma once

#include <stdint.h>

#include "engine/model/optimizer.h"

typedef struct nnt_schedule_def nnt_schedule_def;

typedef struct {
    double *items;
    size_t count;
} nnt_numbers;

typedef struct {
    const nnt_schedule_def *def;
    const char *type;
    size_t warmup_steps;
    double learning_rate; /* The first, or the highest. */
    double min_learning_rate;
    double decay_rate;
    size_t decay_steps;
    nnt_numbers rates;      /* Of a step schedule, */
    nnt_numbers iterations; /* and the last iteration of each but the last. */
} nnt_schedule;

/* The types, up to a NULL, and the keys of one of them, or NULL. */
const char *nnt_schedule_type(size_t index);
const nnt_property *nnt_schedule_properties(const char *type);

/* Without a section, the optimizer's own rate and decay hold. */
int nnt_schedule_read(const nnt_section *section, const nnt_optimizer *optimizer,
                      nnt_region *region, nnt_schedule *schedule, nnt_error *err);

/* `iteration` counts updates from 0, across epochs. */
double nnt_schedule_rate(const nnt_schedule *schedule, uint64_t iteration);

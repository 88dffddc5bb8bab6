/* Learning-rate schedules. */
#pragma once

#include <stdint.h>

#include "engine/model/optimizer.h"

typedef struct nnt_schedule_def nnt_schedule_def;

typedef struct {
    const nnt_schedule_def *def;
    const char *type;
    double learning_rate;
} nnt_schedule;

/* Without a section, the optimizer's own rate holds throughout. */
int nnt_schedule_read(const nnt_section *section, const nnt_optimizer *optimizer,
                      nnt_region *region, nnt_schedule *schedule, nnt_error *err);

/* `iteration` counts updates from 0, across epochs. */
double nnt_schedule_rate(const nnt_schedule *schedule, uint64_t iteration);

/* Counts the time and the flash writes that a training runner uses, against what its job has left.
 * Writes are checked before they are made, so that a limit is reached and not passed. */
#pragma once

#include "daemon/runner/task.h"

typedef struct {
    const nnt_task *task;
    uint64_t load_bytes; /* What each of these three writes. */
    uint64_t step_bytes;
    uint64_t checkpoint_bytes;
    uint64_t stored_bytes; /* Written through the daemon, as opposed to swapped. */
    double started;        /* By nnt_clock_seconds, as is `reported`. */
    double reported;
    uint64_t reported_bytes;
} nnt_ration;

void nnt_ration_start(nnt_ration *ration, const nnt_task *task);

uint64_t nnt_ration_written_bytes(const nnt_ration *ration);

/* Notes a step, with the validation that followed it if it ended an epoch. */
void nnt_ration_add_step(nnt_ration *ration, uint64_t written_before_bytes);
void nnt_ration_add_epoch(nnt_ration *ration);
void nnt_ration_add_checkpoint(nnt_ration *ration);

/* What a new runner has to write in order to get anywhere. */
uint64_t nnt_ration_least_bytes(const nnt_ration *ration);

/* Whether the run's limit, and the daily cap, leave that much. */
bool nnt_ration_run_allows(const nnt_ration *ration, uint64_t size_bytes);
bool nnt_ration_day_allows(const nnt_ration *ration, uint64_t size_bytes);

bool nnt_ration_is_time_up(const nnt_ration *ration);

/* Fills in what has been used since the last report. */
void nnt_ration_report(nnt_ration *ration, Nnt__Pb__Report *report);

/* What the runner has moved to and from its swap file. */
nnt_swap_traffic nnt_task_swap_traffic(const nnt_task *task);

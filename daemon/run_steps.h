/* What the files that take a run through its phases share. */
#pragma once

#include <inttypes.h>

#include "base/log.h"
#include "daemon/run.h"

#define NNT_RUN_LOG(level, run, format, ...)                                                       \
    nnt_log_run((level), (run)->user, (run)->id, "run %" PRIu64 format, (run)->id, ##__VA_ARGS__)

/* run.c */

void nnt_run_free(nnt_run *run);

/* Wakes those who wait for it to start or to change. */
void nnt_run_announce(nnt_run *run);

/* run_job.c */

/* Starts a runner for its stage. The second is for within its job's `ended`. */
void nnt_run_start_job(nnt_run *run);
void nnt_run_restart_job(nnt_run *run);

/* Has its runner, if it has one, make a checkpoint and exit, and kills it after the grace. */
void nnt_run_stop_job(nnt_run *run, uint64_t grace_ms);

/* Fails those who wait for a checkpoint or a budget, saying that the run did `what` first. */
void nnt_run_fail_requests(nnt_run *run, int code, const char *what);

/* Fails unless it has a runner that trains. `what` is what it could otherwise do. */
int nnt_run_check_training(const nnt_run *run, const char *what, nnt_error *err);

/* run_budget.c */

/* For when a runner has shown that a new budget will do. */
void nnt_run_confirm_budget(nnt_run *run);

/* For when its runner has gone. Returns whether another was started, under the other budget. */
bool nnt_run_switch_budget(nnt_run *run, bool was_stopped, const nnt_error *failure);

/* Keeps the old budget, and fails those who wait for a new one. */
void nnt_run_drop_new_budget(nnt_run *run, const nnt_error *why);

/* run_pause.c */

/* Has its runner make way, for the queue or for the allowance. The argument is the run. */
void nnt_run_yield(void *owner);
void nnt_run_evict(void *owner);

/* For a run whose runner has gone with work left: it pauses, or waits for another turn. If it
 * was being judged, that starts over. */
void nnt_run_leave(nnt_run *run);

/* run_fallback.c */

/* For a run whose runner has met damage: it goes on from an earlier checkpoint, or else fails. */
void nnt_run_fall_back(nnt_run *run, const nnt_error *failure);

/* Ends a run as done, unless its result turns out to be damaged and has to be made again. */
void nnt_run_finish(nnt_run *run);

/* run_end.c */

void nnt_run_end(nnt_run *run, nnt_stored_run_state state);

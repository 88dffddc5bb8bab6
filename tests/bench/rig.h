/* What the service's benchmarks share: a private daemon, background training, and the report. */
#pragma once

#include <nnt/nnt.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* It has the models "served" and "trained". */
typedef struct {
    char folder[64];
    pid_t daemon;
    nnt_client *client;
    uint64_t run; /* In the background, or 0. */
} bench_rig;

typedef enum {
    BENCH_DEFAULTS,
    BENCH_PRIORITY_ALONE, /* Nothing pauses background work. */
} bench_policy;

#define BENCH_AUTO_RIG(name) __attribute__((cleanup(bench_rig_stop))) bench_rig name = {0}

int bench_rig_start(bench_rig *rig, bench_policy policy, const char *trained_ini, nnt_error *err);
void bench_rig_stop(bench_rig *rig);

/* Each returns once the run computes, or has gone. */
int bench_training_start(bench_rig *rig, nnt_error *err);
int bench_training_stop(bench_rig *rig, nnt_error *err);

/* Fails unless the run is running, since a paused one would flatter every figure. */
int bench_training_steps(bench_rig *rig, uint64_t *steps, nnt_error *err);

/* Sorts the values, and gives the one that `share` of them lie below. */
double bench_quantile(double *values, size_t count, double share);

/* A line of the report: one that only informs, and one that sets `*missed` above `limit`. */
void bench_note(const char *what, double figure, const char *unit);
void bench_judge(const char *what, double figure, double limit, const char *unit, bool *missed);

/* The parts. */
int bench_latency(bool *missed, nnt_error *err);
int bench_foreground(bool *missed, nnt_error *err);

/* How fast a run goes, and when it is time to report or to save. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    NNT_PACE_STEPS = 1024
};

typedef struct {
    float step_ms[NNT_PACE_STEPS]; /* The latest steps, as a ring. */
    uint64_t steps;
    uint64_t samples;
    double started; /* These three are by nnt_clock_seconds. */
    double reported;
    double saved;
    double save_interval_seconds;
} nnt_pace;

void nnt_pace_start(nnt_pace *pace, uint64_t checkpoint_bytes);
void nnt_pace_add_step(nnt_pace *pace, double seconds, size_t samples);

/* The median of the latest steps. There must have been one. */
double nnt_pace_step_ms(const nnt_pace *pace);

bool nnt_pace_report_due(const nnt_pace *pace);
bool nnt_pace_save_due(const nnt_pace *pace);

/* The most that this process has had resident. */
uint64_t nnt_peak_rss_bytes(void);

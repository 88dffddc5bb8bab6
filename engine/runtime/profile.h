/* A profile: where the time of a model's steps goes, summed by layer, op and phase. */
#pragma once

#include "engine/plan/agenda.h"

/* These numbers equal those of the protocol. */
typedef enum {
    NNT_PHASE_INPUT = 1,
    NNT_PHASE_FORWARD = 2,
    NNT_PHASE_RECOMPUTE = 3,
    NNT_PHASE_BACKWARD = 4,
    NNT_PHASE_UPDATE = 5,
    NNT_PHASE_SWAP = 6,
} nnt_phase;

typedef struct nnt_tally nnt_tally;

struct nnt_tally {
    const char *layer;
    const char *op;
    nnt_phase phase;
    uint64_t calls;
    double seconds;
    double flops;
    uint64_t moved_bytes;
    nnt_tally *next;
};

/* Zero-initialise it to start. It must outlive the programs that count in it. */
typedef struct {
    bool recording; /* Programs count only while this is set. */
    uint64_t steps; /* These two are for whoever sets that to count. */
    double seconds;
    nnt_tally *first;
    nnt_tally *last;
    size_t count;
    void *index;
    nnt_region region;
} nnt_profile;

void nnt_profile_clear(nnt_profile *profile);

/* Finds or adds a tally; NULL if memory ran out. A variable's name stands for its layer's. */
nnt_tally *nnt_profile_tally(nnt_profile *profile, const char *layer, const char *op,
                             nnt_phase phase);

/* Where one run of an agenda counts, and what it adds each time. */
typedef struct {
    nnt_tally *work;
    nnt_tally *wait; /* For swap. */
    double flops;
    uint64_t moved_bytes;
} nnt_meter;

int nnt_profile_meter(nnt_profile *profile, const nnt_run *run, nnt_meter *out, nnt_error *err);

/* Each counts the time from `started`, a reading of nnt_clock_seconds(), until now. */
void nnt_meter_count_work(const nnt_meter *meter, double started);
void nnt_meter_count_wait(const nnt_meter *meter, double started);

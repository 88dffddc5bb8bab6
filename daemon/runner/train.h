/* What the files of the training job share: train.c sets it up, train_loop.c takes its steps and
 * train_report.c tells the daemon of them. */
#pragma once

#include "daemon/runner/blame.h"
#include "daemon/runner/pace.h"
#include "daemon/runner/ration.h"

/* Tiny epochs are reported in groups of up to this many. */
enum {
    NNT_UNREPORTED_EPOCHS = 256
};

typedef struct {
    Nnt__Pb__Epoch message;
    Nnt__Pb__Score train, valid, test;
    bool best;
} nnt_epoch_result;

typedef struct {
    nnt_task *task;
    nnt_data *data, *valid, *test;
    uint64_t steps_per_epoch;
    uint64_t total_steps;
    Nnt__Pb__TrainingState state;
    uint64_t saved_steps;
    uint64_t unsaved_best_epoch; /* 0 unless the weights are the best so far, and not yet saved. */
    bool is_saved;               /* Nothing has changed since its last checkpoint. */
    uint64_t wanted_bytes;       /* Unless 0, it stops, as the daily cap leaves less than this. */
    nnt_pace pace;
    nnt_ration ration;
    nnt_history history;
    nnt_profile *profile;     /* NULL for none. */
    nnt_swap_traffic counted; /* What `state` already includes of this process's. */
    Nnt__Pb__Score latest;    /* Of the epoch under way, or of the last until its first step. */
    nnt_epoch_result unreported[NNT_UNREPORTED_EPOCHS];
    size_t n_unreported;
} nnt_training_job;

/* Trains until the run is finished, is asked to stop or must wait, and leaves it saved. */
int nnt_train_until_stopped(nnt_training_job *t, nnt_error *err);

/* Sends the progress, with the epochs that have ended since the last report. */
int nnt_train_report(nnt_training_job *t, nnt_error *err);

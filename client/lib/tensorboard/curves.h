/* A run's figures as points of TensorBoard's curves. */
#pragma once

#include <nnt/nnt.h>

#include "client/lib/tensorboard/event_file.h"

/* The tags of an epoch under way start with this. */
#define NNT_PROGRESS_TAG "progress/"

/* The step of these points is the epoch's number. */
int nnt_write_epoch_points(nnt_event_file *file, const nnt_epoch_info *epoch, double unix_seconds,
                           nnt_error *err);

/* The step of these is the run's. */
int nnt_write_progress_points(nnt_event_file *file, const nnt_run_info *run, double unix_seconds,
                              nnt_error *err);

/* Appends a summary that has anything in it. */
int nnt_write_summary(nnt_event_file *file, Nnt__Tb__Summary *summary, uint64_t step,
                      double unix_seconds, nnt_error *err);

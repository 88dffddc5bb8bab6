/* Loss and accuracy over a whole dataset. */
#pragma once

#include "daemon/runner/data.h"

/* Generated samples differ with their use. */
typedef enum {
    NNT_STREAM_TRAIN,
    NNT_STREAM_VALID,
    NNT_STREAM_TEST,
    NNT_STREAM_GUARD,
} nnt_stream;

/* Whether the model's scores are over the labels that are not ignored, rather than over samples.
 * Either way, each counts equally, whatever the size of its batch. */
bool nnt_scores_labels(const nnt_model *model);

/* Of the epoch under way. */
Nnt__Pb__Score nnt_score_of_epoch(const Nnt__Pb__TrainingState *state);

/* The size of the batch that starts at `position`. */
size_t nnt_task_batch_at(const nnt_task *task, const nnt_data *data, uint64_t position);

/* Compiles the programs for a full and a last batch of `data`, which may be NULL. */
int nnt_task_compile(nnt_task *task, nnt_mode mode, const nnt_data *data, nnt_error *err);

/* Returns early, with `score` meaningless, once the daemon asks the runner to stop. */
int nnt_task_evaluate(nnt_task *task, const nnt_data *data, Nnt__Pb__Score *score, nnt_error *err);

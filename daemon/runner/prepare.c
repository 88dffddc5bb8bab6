/* The job that checks a new model and makes its first checkpoint. */
#include <string.h>
#include <strings.h>

#include "daemon/runner/checkpoint.h"
#include "daemon/runner/describe.h"
#include "engine/formats/bin.h"

static int read_weights(nnt_task *task, Nnt__Pb__TrainingState *state, nnt_error *err)
{
    const char *file = task->job->weights_file ? task->job->weights_file : "weights.bin";
    const char *extension = strrchr(file, '.');
    if (!extension || strcasecmp(extension, ".bin") != 0)
        return nnt_fail(err, -EINVAL, "%.300s: weights must be a .bin file", file);

    nnt_bin_counters counters;
    int rc = nnt_bin_read(task->session, task->job->weights_fd, &counters, err);
    if (rc < 0)
        return nnt_fail_within(err, rc, "%.300s", file);
    NNT_PB_SET(state, epoch, counters.epoch);
    NNT_PB_SET(state, iteration, counters.iteration);
    return 0;
}

int nnt_task_prepare(nnt_task *task, nnt_error *err)
{
    Nnt__Pb__TrainingState state = NNT__PB__TRAINING_STATE__INIT;
    if (task->job->has_weights_fd)
        NNT_TRY(read_weights(task, &state, err));
    else
        nnt_session_initialize(task->session, task->job->seed);
    NNT_TRY(nnt_task_save(task, NNT_WEIGHTS_ONLY, &state, err));
    NNT_TRY(nnt_runner_await_commit(&task->link, err));

    NNT_AUTO_REGION region = {0};
    Nnt__Pb__Done done = NNT__PB__DONE__INIT;
    done.description = nnt_description_message(task->model, &region);
    done.summary = nnt_summary_message(task->model, &region);
    if (!done.description || !done.summary)
        return nnt_fail_memory(err);
    return NNT_RUNNER_SEND(&task->link, DONE, done, &done, err);
}

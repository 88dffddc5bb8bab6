/* The job that checks a new model and makes its first checkpoint. */
#include <string.h>
#include <strings.h>

#include "daemon/runner/checkpoint.h"
#include "daemon/runner/describe.h"
#include "engine/formats/bin.h"

static int read_weights(nnt_task *task, nnt_bin_tail *tail, nnt_error *err)
{
    const char *file = task->job->weights_file ? task->job->weights_file : "weights.bin";
    const char *extension = strrchr(file, '.');
    if (!extension || strcasecmp(extension, ".bin") != 0)
        return nnt_fail(err, -EINVAL, "%.300s: weights must be a .bin file", file);

    int rc = nnt_bin_read(task->session, task->job->weights_fd, tail, err);
    return rc < 0 ? nnt_fail_within(err, rc, "%.300s", file) : 0;
}

int nnt_task_prepare(nnt_task *task, nnt_error *err)
{
    nnt_bin_tail tail = {0};
    if (task->job->has_weights_fd)
        NNT_TRY(read_weights(task, &tail, err));
    else
        nnt_session_initialize(task->session, task->job->seed);
    Nnt__Pb__TrainingState state = NNT__PB__TRAINING_STATE__INIT;
    NNT_PB_SET(&state, epoch, tail.epoch);
    NNT_PB_SET(&state, iteration, tail.iteration);
    NNT_TRY(nnt_task_save(task, tail.moments ? NNT_WITH_OPTIMIZER_STATE : NNT_WEIGHTS_ONLY, &state,
                          err));
    NNT_TRY(nnt_runner_await_commit(&task->link, err));

    NNT_AUTO_REGION region = {0};
    Nnt__Pb__Done done = NNT__PB__DONE__INIT;
    done.description = nnt_description_message(task->model, &region);
    done.summary = nnt_summary_message(task->model, &region);
    if (!done.description || !done.summary)
        return nnt_fail_memory(err);
    return NNT_RUNNER_SEND(&task->link, DONE, done, &done, err);
}

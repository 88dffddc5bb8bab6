/* The job that writes a model out as a file. */
#include <strings.h>

#include "daemon/runner/checkpoint.h"
#include "engine/formats/bin.h"

static int send_output(void *context, const void *data, size_t size_bytes, nnt_error *err)
{
    nnt_runner_link *link = context;
    ProtobufCBinaryData bytes = {size_bytes, (uint8_t *)data};
    return NNT_RUNNER_SEND(link, OUTPUT, output, bytes, err);
}

int nnt_task_export(nnt_task *task, nnt_error *err)
{
    const Nnt__Pb__Job *job = task->job;
    if (!job->format || strcasecmp(job->format, "bin") != 0)
        return nnt_fail(err, -EINVAL,
                        "cannot export as \"%.40s\"; the file's name must end in .bin",
                        job->format ? job->format : "");
    if (job->n_options)
        return nnt_fail(err, -EINVAL, "unknown option \"%.200s\" for a .bin file", job->options[0]);

    Nnt__Pb__TrainingState state;
    NNT_TRY(nnt_task_load(task, NNT_WEIGHTS_ONLY, &state, err));
    nnt_bin_counters counters = {state.epoch, state.iteration};
    nnt_writer writer = {send_output, &task->link};
    NNT_TRY(nnt_bin_write(task->session, &counters, &writer, err));

    Nnt__Pb__Done done = NNT__PB__DONE__INIT;
    return NNT_RUNNER_SEND(&task->link, DONE, done, &done, err);
}

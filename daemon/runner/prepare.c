/* The job that checks a new model and makes its first checkpoint. */
#include <string.h>
#include <strings.h>

#include "base/checked.h"
#include "daemon/runner/checkpoint.h"
#include "daemon/runner/describe.h"
#include "engine/formats/bin.h"
#include "engine/network/skeleton.h"

enum {
    BLOCK_ELEMENTS = 8192
};

static int load_stored(nnt_task *task, const nnt_variable *variable, nnt_error *err)
{
    nnt_arena *arena = nnt_session_machine(task->session)->arena;
    size_t total = nnt_shape_count(&variable->type.shape);
    for (size_t first = 0; first < total; first += BLOCK_ELEMENTS) {
        float block[BLOCK_ELEMENTS];
        size_t count = nnt_min(BLOCK_ELEMENTS, total - first);
        NNT_TRY(
            nnt_stored_array_load(variable->stored, task->job->files_fd, first, count, block, err));
        nnt_arena_write(arena, variable, first, count, block);
    }
    return 0;
}

/* A network's variables start as its file has them, and the others as the seed says. */
static int initialize(nnt_task *task, nnt_error *err)
{
    const nnt_machine *machine = nnt_session_machine(task->session);
    const nnt_variables *variables = &task->model->variables;
    nnt_session_initialize(task->session, task->job->seed);
    for (size_t i = 0; i < variables->count; i++) {
        const nnt_variable *variable = variables->items[i];
        bool is_stored = variable->stored && variable->role != NNT_OPTIMIZER_STATE;
        int rc = is_stored ? load_stored(task, variable, err) : 0;
        if (rc < 0)
            return nnt_fail_within(err, rc, "tensor \"%.200s\"", variable->name);
    }
    return nnt_arena_flush(machine->arena, err);
}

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
        NNT_TRY(initialize(task, err));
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

/* The job that checks a new model and makes its first checkpoint. */
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "daemon/runner/checkpoint.h"
#include "daemon/runner/describe.h"
#include "daemon/runner/preprocessing.h"
#include "engine/formats/bin.h"
#include "engine/formats/safetensors/safetensors.h"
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

/* The files of a new model, and what came of reading them. */
typedef struct {
    nnt_task *task;
    nnt_region *region;
    bool has_base; /* Pretrained weights are loaded, so the next file may hold only some. */
    nnt_bin_tail tail;
    nnt_safetensors_warnings warnings;
} loading;

static int load_networks(loading *from, nnt_error *err)
{
    const nnt_variables *variables = &from->task->model->variables;
    for (size_t i = 0; i < variables->count; i++) {
        const nnt_variable *variable = variables->items[i];
        bool is_stored = variable->stored && variable->role != NNT_OPTIMIZER_STATE;
        int rc = is_stored ? load_stored(from->task, variable, err) : 0;
        if (rc < 0)
            return nnt_fail_within(err, rc, "tensor \"%.200s\"", variable->name);
        from->has_base |= is_stored;
    }
    return 0;
}

static int load_safetensors(loading *from, int fd, const char *file, nnt_error *err)
{
    int rc = nnt_safetensors_read(from->task->session, fd, from->has_base, &from->warnings, err);
    if (rc == 0)
        rc = nnt_preprocessing_from_file(fd, from->task->model, from->region,
                                         &from->task->preprocessing, err);
    from->has_base = true;
    return rc < 0 ? nnt_fail_within(err, rc, "%.300s", file) : 0;
}

static int load_weights(loading *from, nnt_error *err)
{
    const Nnt__Pb__Job *job = from->task->job;
    const char *file = job->weights_file ? job->weights_file : "weights.bin";
    if (nnt_path_has_extension(file, ".safetensors"))
        return load_safetensors(from, job->weights_fd, file, err);
    if (!nnt_path_has_extension(file, ".bin"))
        return nnt_fail(err, -EINVAL, "%.300s: weights must be a .bin or .safetensors file", file);

    int rc = nnt_bin_read(from->task->session, job->weights_fd, &from->tail, err);
    return rc < 0 ? nnt_fail_within(err, rc, "%.300s", file) : 0;
}

/* Each goes over the one before: the seed, the model's own files, and its file of weights. */
static int initialize(loading *from, nnt_error *err)
{
    const Nnt__Pb__Job *job = from->task->job;
    const char *carrier = job->description ? job->description->carrier : NULL;
    nnt_session_initialize(from->task->session, job->seed);
    NNT_TRY(carrier ? load_safetensors(from, job->files_fd, carrier, err)
                    : load_networks(from, err));
    if (job->has_weights_fd)
        NNT_TRY(load_weights(from, err));
    return nnt_arena_flush(nnt_session_machine(from->task->session)->arena, err);
}

static bool add_warning(Nnt__Pb__ModelSummary *summary, const char *file, const nnt_error *warning,
                        nnt_region *region)
{
    if (!*warning->message)
        return true;
    char **warnings = nnt_region_alloc(region, summary->n_warnings + 1, sizeof *warnings);
    char *text = nnt_region_format(region, "%s: %s", file, warning->message);
    if (!warnings || !text)
        return false;
    for (size_t i = 0; i < summary->n_warnings; i++)
        warnings[i] = summary->warnings[i];
    warnings[summary->n_warnings++] = text;
    summary->warnings = warnings;
    return true;
}

int nnt_task_prepare(nnt_task *task, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    loading from = {.task = task, .region = &region};
    NNT_TRY(initialize(&from, err));
    nnt_bin_tail tail = from.tail;
    Nnt__Pb__TrainingState state = NNT__PB__TRAINING_STATE__INIT;
    NNT_PB_SET(&state, epoch, tail.epoch);
    NNT_PB_SET(&state, iteration, tail.iteration);
    NNT_TRY(nnt_task_save(task, tail.moments ? NNT_WITH_OPTIMIZER_STATE : NNT_WEIGHTS_ONLY, &state,
                          err));
    NNT_TRY(nnt_runner_await_commit(&task->link, err));

    Nnt__Pb__Done done = NNT__PB__DONE__INIT;
    done.description = nnt_description_message(task->model, &region);
    done.summary = nnt_summary_message(task->model, &region);
    const char *file = task->job->weights_file;
    if (!done.description || !done.summary ||
        !add_warning(done.summary, file, &from.warnings.missing, &region) ||
        !add_warning(done.summary, file, &from.warnings.unexpected, &region))
        return nnt_fail_memory(err);
    return NNT_RUNNER_SEND(&task->link, DONE, done, &done, err);
}

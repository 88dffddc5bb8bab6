/* Loads and saves checkpoints. */
#include "daemon/runner/checkpoint.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/io.h"
#include "base/variable_name.h"
#include "daemon/runner/describe.h"
#include "daemon/runner/frozen.h"
#include "daemon/runner/preprocessing.h"
#include "engine/network/network.h"

enum {
    CHUNK_ELEMENTS = NNT_CHUNK_BYTES / sizeof(float)
};

static bool is_frozen(const nnt_variable *variable)
{
    return variable->role == NNT_WEIGHT && !variable->trained;
}

int nnt_task_load_variable(nnt_task *task, const nnt_variable *variable, nnt_error *err)
{
    size_t total = nnt_shape_count(&variable->type.shape);
    for (size_t first = 0; first < total; first += CHUNK_ELEMENTS) {
        Nnt__Pb__ReadChunk request = NNT__PB__READ_CHUNK__INIT;
        request.tensor = (char *)variable->name;
        NNT_PB_SET(&request, index, first / CHUNK_ELEMENTS);
        NNT_TRY(NNT_RUNNER_SEND(&task->link, READ_CHUNK, read_chunk, &request, err));

        NNT_AUTO_MESSAGE Nnt__Pb__ToRunner *reply = NULL;
        NNT_TRY(nnt_runner_receive(&task->link, NNT__PB__TO_RUNNER__BODY_CHUNK, &reply, err));
        size_t count = nnt_min(CHUNK_ELEMENTS, total - first);
        if (reply->chunk.len != count * sizeof(float))
            return nnt_fail(err, -EBADMSG, "a chunk of %s has the wrong size", variable->name);
        nnt_arena_write(nnt_session_machine(task->session)->arena, variable, first, count,
                        (const float *)reply->chunk.data);
    }
    return 0;
}

static int refuse_settings(const char *name, nnt_error *err)
{
    return nnt_fail(err, -EINVAL,
                    "these settings add, remove or reshape the weights \"%s\"; add the model "
                    "again to change its layers",
                    name);
}

static int load_tensor(nnt_task *task, const Nnt__Pb__StoredTensor *stored, bool *loaded,
                       nnt_error *err)
{
    const nnt_variable *variable = nnt_variables_find(&task->model->variables, stored->name);
    if (!variable)
        return nnt_names_optimizer_state(stored->name) ? 0 : refuse_settings(stored->name, err);
    nnt_shape shape;
    NNT_TRY(nnt_shape_from_dims(stored->dims, stored->n_dims, &shape, err));
    if (!nnt_shape_equal(&shape, &variable->type.shape) || stored->dtype != variable->type.dtype)
        return refuse_settings(stored->name, err);
    loaded[variable->index] = true;
    return nnt_task_has_streamed(task, variable) ? 0 : nnt_task_load_variable(task, variable, err);
}

int nnt_task_load_state(const nnt_task *task, Nnt__Pb__TrainingState *state, nnt_error *err)
{
    ProtobufCBinaryData stored = task->job->checkpoint->state;
    NNT_AUTO_MESSAGE Nnt__Pb__TrainingState *unpacked = NULL;
    NNT_TRY(nnt_message_unpack(&nnt__pb__training_state__descriptor, stored.data, stored.len,
                               &unpacked, err));
    /* Without these two it has only scalars, so a copy needs nothing of the original. */
    *state = *unpacked;
    state->profile = NULL;
    state->preprocessing = NULL;
    state->base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&nnt__pb__training_state__descriptor);
    return 0;
}

int nnt_task_load(nnt_task *task, nnt_checkpoint_parts parts, Nnt__Pb__TrainingState *state,
                  nnt_error *err)
{
    const Nnt__Pb__JobCheckpoint *checkpoint = task->job->checkpoint;
    const nnt_variables *variables = &task->model->variables;
    NNT_AUTO_FREE bool *loaded = nnt_calloc(variables->count, sizeof *loaded);
    if (!loaded)
        return nnt_fail_memory(err);
    NNT_AUTO_CLOSE int draft_fd = -1;
    NNT_TRY(nnt_task_draft_frozen(task, &draft_fd, err));
    for (size_t i = 0; i < checkpoint->n_tensors; i++) {
        if (parts == NNT_WITH_OPTIMIZER_STATE ||
            !nnt_names_optimizer_state(checkpoint->tensors[i]->name))
            NNT_TRY(load_tensor(task, checkpoint->tensors[i], loaded, err));
    }
    for (size_t i = 0; i < variables->count; i++) {
        if (!loaded[i] && variables->items[i]->role != NNT_OPTIMIZER_STATE)
            return refuse_settings(variables->items[i]->name, err);
    }
    NNT_TRY(nnt_arena_flush(nnt_session_machine(task->session)->arena, err));
    NNT_TRY(nnt_task_keep_frozen(task, draft_fd, err));
    return state ? nnt_task_load_state(task, state, err) : 0;
}

static bool all_finite(const float *values, size_t count)
{
    int bad = 0;
    for (size_t i = 0; i < count; i++)
        bad |= !isfinite(values[i]);
    return !bad;
}

static int refuse_spoilt(const nnt_task *task, const nnt_variable *variable, nnt_error *err)
{
    if (task->job->kind == NNT__PB__JOB__KIND__PREPARE)
        return nnt_fail(err, -ERANGE, "the model's initial %s holds NaN or infinity",
                        variable->name);
    return nnt_fail(err, -ERANGE,
                    "training diverged: %s holds NaN or infinity; try a lower learning rate",
                    variable->name);
}

static int save_variable(nnt_task *task, const nnt_variable *variable, float *chunk, nnt_error *err)
{
    uint64_t dims[NNT_MAX_RANK];
    Nnt__Pb__StoredTensor tensor = NNT__PB__STORED_TENSOR__INIT;
    tensor.name = (char *)variable->name;
    NNT_PB_SET(&tensor, dtype, variable->type.dtype);
    tensor.dims = dims;
    tensor.n_dims = nnt_shape_to_dims(&variable->type.shape, dims);
    Nnt__Pb__SaveTensor head = NNT__PB__SAVE_TENSOR__INIT;
    head.tensor = &tensor;
    /* Memory has only the rounded values of a narrow weight. */
    bool narrow = variable->form != NNT_FORM_FP32;
    NNT_PB_SET(&head, unchanged, narrow || (task->job->checkpoint && is_frozen(variable)));
    NNT_TRY(NNT_RUNNER_SEND(&task->link, SAVE_TENSOR, save_tensor, &head, err));

    size_t total = head.unchanged ? 0 : nnt_shape_count(&variable->type.shape);
    for (size_t first = 0; first < total; first += CHUNK_ELEMENTS) {
        size_t count = nnt_min(CHUNK_ELEMENTS, total - first);
        nnt_arena_read(nnt_session_machine(task->session)->arena, variable, first, count, chunk);
        if (!all_finite(chunk, count) && !nnt_stored_array_is_mask(variable->stored))
            return refuse_spoilt(task, variable, err);
        ProtobufCBinaryData bytes = {count * sizeof *chunk, (uint8_t *)chunk};
        NNT_TRY(NNT_RUNNER_SEND(&task->link, SAVE_CHUNK, save_chunk, bytes, err));
    }
    return 0;
}

static int send_commit(nnt_task *task, Nnt__Pb__TrainingState state, nnt_error *err)
{
    if (!nnt_preprocessing_is_empty(task->preprocessing))
        state.preprocessing = (Nnt__Pb__Preprocessing *)task->preprocessing;
    Nnt__Pb__Commit commit = NNT__PB__COMMIT__INIT;
    NNT_AUTO_FREE uint8_t *packed = nnt_malloc(nnt__pb__training_state__get_packed_size(&state));
    if (!packed)
        return nnt_fail_memory(err);
    NNT_PB_SET(&commit, step, state.steps);
    NNT_PB_SET(&commit, state,
               ((ProtobufCBinaryData){nnt__pb__training_state__pack(&state, packed), packed}));
    NNT_PB_SET(&commit, requested, task->link.save_requested);
    task->link.save_requested = false;
    task->link.commit_pending = true;
    return NNT_RUNNER_SEND(&task->link, COMMIT, commit, &commit, err);
}

int nnt_task_save(nnt_task *task, nnt_checkpoint_parts parts, const Nnt__Pb__TrainingState *state,
                  nnt_error *err)
{
    NNT_TRY(nnt_runner_await_commit(&task->link, err));
    NNT_AUTO_FREE float *chunk = nnt_malloc(NNT_CHUNK_BYTES);
    if (!chunk)
        return nnt_fail_memory(err);
    const nnt_variables *variables = &task->model->variables;
    for (size_t i = 0; i < variables->count; i++) {
        if (parts == NNT_WITH_OPTIMIZER_STATE || variables->items[i]->role != NNT_OPTIMIZER_STATE)
            NNT_TRY(save_variable(task, variables->items[i], chunk, err));
    }

    /* If swap failed, some of that was not the variables, and it must not be committed. */
    NNT_TRY(nnt_arena_flush(nnt_session_machine(task->session)->arena, err));

    return send_commit(task, *state, err);
}

uint64_t nnt_task_changing_bytes(const nnt_task *task)
{
    const nnt_variables *variables = &task->model->variables;
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < variables->count; i++) {
        if (!is_frozen(variables->items[i]))
            size_bytes += nnt_type_bytes(&variables->items[i]->type);
    }
    return size_bytes;
}

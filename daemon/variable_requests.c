/* Lists and reads a model's variables. Checkpoints hold them row-major, so no runner is needed. */
#include "daemon/variable_requests.h"

#include <inttypes.h>
#include <strings.h>

#include "base/checked.h"
#include "base/suggest.h"
#include "daemon/requests.h"
#include "daemon/runner/shared_memory.h"
#include "proto/message.h"

int nnt_manifest_find(const nnt_manifest *manifest, const char *name, const nnt_stored_tensor **out,
                      nnt_error *err)
{
    for (size_t i = 0; i < manifest->n_tensors; i++) {
        if (strcasecmp(manifest->tensors[i].name, name) == 0) {
            *out = &manifest->tensors[i];
            return 0;
        }
    }
    nnt_suggestion nearest = {.word = name};
    for (size_t i = 0; i < manifest->n_tensors; i++)
        nnt_suggestion_offer(&nearest, manifest->tensors[i].name);
    return nnt_fail(err, -ENOENT, "there is no variable \"%.200s\"%s", name, nearest.hint);
}

static int choose_checkpoint(nnt_call *call, nnt_store *store, uint64_t *id, nnt_error *err)
{
    const Nnt__Pb__VariableList *request = call->request->variable_list;
    nnt_stored_checkpoint *checkpoints;
    size_t count;
    NNT_TRY(nnt_request_check_name("model", request->model, err));
    NNT_TRY(nnt_store_checkpoint_list(store, call->user, request->model, &call->region,
                                      &checkpoints, &count, err));
    for (size_t i = 0; i < count; i++) {
        *id = checkpoints[i].id;
        if (request->checkpoint ? *id == request->checkpoint : checkpoints[i].current)
            return 0;
    }
    return nnt_fail(err, -ENOENT, "model \"%s\" has no checkpoint %" PRIu64, request->model,
                    request->checkpoint);
}

static int describe(const nnt_stored_tensor *tensors, size_t count, nnt_region *region,
                    Nnt__Pb__Variables *out, nnt_error *err)
{
    out->variables = nnt_region_alloc(region, count, sizeof *out->variables);
    if (!out->variables)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        Nnt__Pb__Variable *variable = nnt_message_new(region, &nnt__pb__variable__descriptor);
        if (!variable)
            return nnt_fail_memory(err);
        variable->name = (char *)tensors[i].name;
        variable->dims = (uint64_t *)tensors[i].dims;
        variable->n_dims = tensors[i].rank;
        out->variables[out->n_variables++] = variable;
    }
    return 0;
}

int nnt_answer_variable_list(nnt_call *call, nnt_store *store, nnt_error *err)
{
    Nnt__Pb__Variables *list = nnt_message_new(&call->region, &nnt__pb__variables__descriptor);
    if (!list)
        return nnt_fail_memory(err);
    list->has_checkpoint = true;
    NNT_TRY(choose_checkpoint(call, store, &list->checkpoint, err));
    nnt_manifest manifest;
    NNT_TRY(nnt_store_checkpoint_manifest(store, call->user, list->checkpoint, &call->region,
                                          &manifest, err));
    Nnt__Pb__TrainingState *state;
    NNT_TRY(nnt_pb_unpack(&call->region, &nnt__pb__training_state__descriptor, manifest.state,
                          &state, err));
    NNT_PB_SET(list, iteration, state->iteration);

    const char *name = call->request->variable_list->name;
    const nnt_stored_tensor *first = manifest.tensors;
    if (name)
        NNT_TRY(nnt_manifest_find(&manifest, name, &first, err));
    call->reply.body_case = NNT__PB__REPLY__BODY_VARIABLES;
    call->reply.variables = list;
    return describe(first, name ? 1 : manifest.n_tensors, &call->region, list, err);
}

int nnt_answer_variable_read(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const Nnt__Pb__VariableRead *request = call->request->variable_read;
    nnt_stored_checkpoint checkpoint;
    NNT_TRY(nnt_request_check_id("checkpoint", request->checkpoint, err));
    NNT_TRY(nnt_store_checkpoint_get(store, call->user, request->checkpoint, &checkpoint, err));
    if (!request->name || request->offset_bytes % NNT_STORE_CHUNK_BYTES ||
        request->size_bytes > NNT_VARIABLE_PIECE_BYTES)
        return nnt_fail(err, -EINVAL, "the request names no valid piece of a variable");
    NNT_AUTO_FREE void *chunk = nnt_malloc(NNT_STORE_CHUNK_BYTES);
    if (!chunk)
        return nnt_fail_memory(err);

    uint64_t index = request->offset_bytes / NNT_STORE_CHUNK_BYTES;
    for (size_t done = 0; done < request->size_bytes; index++) {
        size_t size_bytes;
        NNT_TRY(nnt_store_checkpoint_read_chunk(store, call->user, checkpoint.id, request->name,
                                                index, chunk, &size_bytes, err));
        size_bytes = nnt_min(size_bytes, request->size_bytes - done);
        NNT_TRY(nnt_shared_memory_write(call->shared_fd, done, chunk, size_bytes, err));
        done += size_bytes;
    }
    return 0;
}

/* Gives a model a checkpoint in which some variables have the client's values. The work takes
 * several turns on the store thread, so that a large model holds up nobody. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/checked.h"
#include "base/variable_name.h"
#include "daemon/checkpoint_requests.h"
#include "daemon/inference.h"
#include "daemon/requests.h"
#include "daemon/runner/shared_memory.h"
#include "daemon/runner/wire_shape.h"
#include "daemon/variable_requests.h"
#include "engine/model/optimizer.h"
#include "storage/revisions.h"

typedef struct {
    nnt_stored_tensor tensor;
    uint64_t offset; /* Of what is still to be copied, in the shared memory. */
    uint64_t left_bytes;
    bool begun;
} change;

typedef struct {
    nnt_revision revision;
    nnt_manifest manifest; /* Of the checkpoint that it replaces, which is pinned. */
    bool pinned;
    nnt_checkpoint_writer *writer;
    float *chunk;
    change *changes;
    size_t n_changes;
    size_t n_written;
    bool committed;
} edit;

/* A model that has not been trained has no optimizer state, which then takes its weight's shape. */
static bool find_new_state(const nnt_manifest *manifest, nnt_region *region, const char *name,
                           nnt_stored_tensor *out)
{
    const char *colon = strrchr(name, ':');
    if (!nnt_names_optimizer_state(name) || !nnt_optimizer_is_state_name(colon + 1))
        return false;
    const char *weight_name = nnt_region_format(region, "%.*s", (int)(colon - name), name);
    const nnt_stored_tensor *weight;
    if (!weight_name || nnt_manifest_find(manifest, weight_name, &weight, NULL) < 0)
        return false;
    *out = *weight;
    out->name = nnt_region_format(region, "%s%s", weight->name, colon);
    return out->name;
}

static int check_shape(const Nnt__Pb__Variable *given, const nnt_stored_tensor *stored,
                       nnt_error *err)
{
    nnt_shape wanted;
    nnt_shape got;
    NNT_TRY(nnt_shape_from_dims(stored->dims, stored->rank, &wanted, err));
    if (nnt_shape_from_dims(given->dims, given->n_dims, &got, NULL) == 0 &&
        nnt_shape_fits(&got, &wanted))
        return 0;
    return nnt_fail(err, -EINVAL, "the values for \"%.200s\" do not have its shape, %s",
                    stored->name, NNT_SHAPE_TEXT(wanted));
}

static bool is_changed(const edit *self, const char *name)
{
    for (size_t i = 0; i < self->n_changes; i++) {
        if (strcmp(self->changes[i].tensor.name, name) == 0)
            return true;
    }
    return false;
}

static int add_change(nnt_call *call, edit *self, const Nnt__Pb__Variable *given, nnt_error *err)
{
    change added = {.offset = given->shared_offset, .left_bytes = sizeof(float)};
    const nnt_stored_tensor *stored;
    if (!given->name)
        return nnt_fail(err, -EINVAL, "the request has a variable without a name");
    int rc = nnt_manifest_find(&self->manifest, given->name, &stored, err);
    if (rc == 0)
        added.tensor = *stored;
    else if (!find_new_state(&self->manifest, &call->region, given->name, &added.tensor))
        return rc;
    if (is_changed(self, added.tensor.name))
        return nnt_fail(err, -EINVAL, "\"%.200s\" is given twice", added.tensor.name);
    NNT_TRY(check_shape(given, &added.tensor, err));
    for (size_t axis = 0; axis < added.tensor.rank; axis++)
        added.left_bytes *= added.tensor.dims[axis];
    NNT_TRY(nnt_shared_memory_check(call->shared_fd, added.offset, added.left_bytes, err));
    self->changes[self->n_changes++] = added;
    return 0;
}

static int read_current(nnt_call *call, nnt_store *store, edit *self, nnt_error *err)
{
    const char *name = call->request->variable_write->model;
    nnt_stored_model model;
    nnt_stored_checkpoint current;
    NNT_TRY(nnt_request_check_name("model", name, err));
    NNT_TRY(nnt_store_model_get(store, call->user, name, &call->region, &model, err));
    NNT_TRY(nnt_store_checkpoint_get(store, call->user, model.checkpoint, &current, err));
    NNT_TRY(nnt_store_checkpoint_manifest(store, call->user, current.id, &call->region,
                                          &self->manifest, err));
    NNT_TRY(nnt_store_checkpoint_pin(store, call->user, current.id, err));
    self->pinned = true;
    self->revision = (nnt_revision){
        .model = name,
        .model_id = model.id,
        .replaces = current.id,
        .step = current.step,
        .state = self->manifest.state,
        .becomes_current = true,
    };
    return 0;
}

static int set_iteration(nnt_region *region, nnt_blob *blob, uint64_t iteration, nnt_error *err)
{
    Nnt__Pb__TrainingState *state;
    NNT_TRY(nnt_pb_unpack(region, &nnt__pb__training_state__descriptor, *blob, &state, err));
    NNT_PB_SET(state, iteration, iteration);
    return nnt_pb_pack(region, &state->base, blob, err);
}

static int begin(nnt_call *call, nnt_store *store, edit *self, nnt_error *err)
{
    const Nnt__Pb__VariableWrite *request = call->request->variable_write;
    NNT_TRY(read_current(call, store, self, err));
    if (request->has_iteration)
        NNT_TRY(set_iteration(&call->region, &self->revision.state, request->iteration, err));
    if (request->n_variables > self->manifest.n_tensors * (1 + NNT_MAX_OPTIMIZER_STATES))
        return nnt_fail(err, -EINVAL, "the request has more variables than the model");
    self->changes = nnt_region_alloc(&call->region, request->n_variables, sizeof *self->changes);
    self->chunk = nnt_region_alloc(&call->region, 1, NNT_STORE_CHUNK_BYTES);
    if (!self->changes || !self->chunk)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < request->n_variables; i++)
        NNT_TRY(add_change(call, self, request->variables[i], err));
    return nnt_checkpoint_writer_new(store, call->user, &self->writer, err);
}

static int copy_chunk(nnt_call *call, edit *self, change *next, nnt_error *err)
{
    if (!next->begun)
        NNT_TRY(nnt_checkpoint_writer_add_tensor(self->writer, &next->tensor, err));
    next->begun = true;
    size_t size_bytes = nnt_min(next->left_bytes, NNT_STORE_CHUNK_BYTES);
    NNT_TRY(nnt_shared_memory_read(call->shared_fd, next->offset, self->chunk, size_bytes, err));
    for (size_t i = 0; i < size_bytes / sizeof(float); i++) {
        if (!isfinite(self->chunk[i]))
            return nnt_fail(err, -EINVAL, "the values for \"%.200s\" hold NaN or infinity",
                            next->tensor.name);
    }
    next->offset += size_bytes;
    next->left_bytes -= size_bytes;
    return nnt_checkpoint_writer_add_chunk(self->writer, self->chunk, size_bytes, err);
}

static int commit(nnt_call *call, nnt_store *store, edit *self, nnt_error *err)
{
    uint64_t id;
    NNT_TRY(nnt_store_revise(store, self->writer, &self->revision, &id, err));
    self->committed = true;
    return nnt_reply_with_checkpoint(call, store, id, err);
}

static int advance(nnt_call *call, nnt_store *store, edit *self, nnt_error *err)
{
    if (!self->writer)
        return begin(call, store, self, err);
    if (self->n_written < self->n_changes) {
        change *next = &self->changes[self->n_written];
        NNT_TRY(copy_chunk(call, self, next, err));
        self->n_written += next->left_bytes == 0;
        return 0;
    }
    for (size_t i = 0; i < self->manifest.n_tensors; i++) {
        const char *name = self->manifest.tensors[i].name;
        if (!is_changed(self, name))
            NNT_TRY(nnt_checkpoint_writer_reuse_tensor(self->writer, self->revision.replaces, name,
                                                       err));
    }
    return commit(call, store, self, err);
}

static int take_turn(nnt_call *call, nnt_store *store, nnt_error *err)
{
    edit *self = call->context;
    int rc = advance(call, store, self, err);
    if (rc == 0 && !self->committed)
        return 0;
    nnt_checkpoint_writer_free(self->writer);
    if (self->pinned)
        nnt_store_checkpoint_unpin(store, self->revision.replaces);
    /* Once it is current, warm runners must be told, so a failure only costs the reply its body. */
    return self->committed ? 0 : rc;
}

static void after_turn(nnt_call *call)
{
    const edit *self = call->context;
    if (!self->committed) {
        nnt_call_store(call, take_turn, after_turn);
        return;
    }
    nnt_inference_forget(call->service->inference, call->user, self->revision.model);
    nnt_call_finish(call);
}

void nnt_start_variable_write(nnt_call *call)
{
    call->context = nnt_region_alloc(&call->region, 1, sizeof(edit));
    if (call->context)
        nnt_call_store(call, take_turn, after_turn);
    else
        nnt_call_refuse(call, -ENOMEM, "out of memory");
}

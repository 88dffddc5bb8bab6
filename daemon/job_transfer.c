/* Moves checkpoints between the store and a runner, a chunk at a time. */
#include "daemon/job_transfer.h"

#include "base/io.h"

_Static_assert((int)NNT_CHUNK_BYTES == (int)NNT_STORE_CHUNK_BYTES, "chunks are passed on whole");

typedef int serve_fn(nnt_job_transfer *transfer, nnt_store *store, nnt_error *err);

static int read_chunk(nnt_job_transfer *transfer, nnt_store *store, nnt_error *err)
{
    const Nnt__Pb__ReadChunk *request = transfer->request->read_chunk;
    const nnt_job_spec *spec = transfer->spec;
    if (!request->tensor)
        return nnt_fail(err, -EPROTO, "the runner asked for a chunk of no tensor");
    transfer->chunk.data = nnt_malloc(NNT_STORE_CHUNK_BYTES);
    if (!transfer->chunk.data)
        return nnt_fail_memory(err);
    return nnt_store_checkpoint_read_chunk(store, spec->user, spec->checkpoint, request->tensor,
                                           request->index, transfer->chunk.data,
                                           &transfer->chunk.len, err);
}

/* A runner can do without the file, so nothing here fails its job. */
static int frozen_file(nnt_job_transfer *transfer, nnt_store *store, nnt_error *err)
{
    (void)err;
    const Nnt__Pb__FrozenFile *request = transfer->request->frozen_file;
    const nnt_job_spec *spec = transfer->spec;
    nnt_frozen_key key = {.owner = spec->user, .model = spec->model};
    if (!spec->model || !request->layout ||
        nnt_store_frozen_digest(store, spec->checkpoint, request->tensors, request->n_tensors,
                                request->layout, &key, NULL) < 0)
        return 0;
    if (request->action == NNT__PB__FROZEN_FILE__ACTION__KEEP)
        nnt_store_frozen_keep(store, &transfer->draft);
    nnt_store_frozen_discard(store, &transfer->draft);
    if (request->action == NNT__PB__FROZEN_FILE__ACTION__DRAFT)
        nnt_store_frozen_draft(store, &key, request->size_bytes, &transfer->draft,
                               &transfer->frozen_fd, NULL);
    else if (request->action == NNT__PB__FROZEN_FILE__ACTION__OPEN)
        transfer->frozen_fd = nnt_store_frozen_open(store, &key);
    return 0;
}

static int open_writer(nnt_job_transfer *transfer, nnt_store *store, nnt_error *err)
{
    if (transfer->held)
        return nnt_fail(err, -EPROTO, "the runner sent a second checkpoint");
    if (transfer->written.writer)
        return 0;
    return nnt_checkpoint_writer_new(store, transfer->spec->user, &transfer->written.writer, err);
}

static int save_tensor(nnt_job_transfer *transfer, nnt_store *store, nnt_error *err)
{
    const Nnt__Pb__SaveTensor *request = transfer->request->save_tensor;
    nnt_stored_tensor tensor;
    NNT_TRY(nnt_tensor_from_pb(request->tensor, &tensor, err));
    NNT_TRY(open_writer(transfer, store, err));
    if (request->unchanged)
        return nnt_checkpoint_writer_reuse_tensor(transfer->written.writer,
                                                  transfer->spec->checkpoint, tensor.name, err);
    return nnt_checkpoint_writer_add_tensor(transfer->written.writer, &tensor, err);
}

static int save_chunk(nnt_job_transfer *transfer, nnt_store *store, nnt_error *err)
{
    ProtobufCBinaryData chunk = transfer->request->save_chunk;
    NNT_TRY(open_writer(transfer, store, err));
    return nnt_checkpoint_writer_add_chunk(transfer->written.writer, chunk.data, chunk.len, err);
}

static int hold(nnt_job_transfer *transfer, nnt_error *err)
{
    nnt_blob *state = &transfer->written.state;
    transfer->held = true;
    if (!state->size_bytes)
        return 0;
    state->data = nnt_region_copy(&transfer->held_state, state->data, state->size_bytes);
    return state->data ? 0 : nnt_fail_memory(err);
}

static int commit(nnt_job_transfer *transfer, nnt_store *store, nnt_error *err)
{
    const Nnt__Pb__Commit *request = transfer->request->commit;
    NNT_TRY(open_writer(transfer, store, err));
    transfer->written.step = request->step;
    transfer->written.state = (nnt_blob){request->state.data, request->state.len};
    transfer->written.requested = request->requested;
    if (!transfer->ops->commit)
        return hold(transfer, err);

    uint64_t id;
    NNT_TRY(transfer->ops->commit(transfer->owner, store, &transfer->written, &id, err));
    nnt_checkpoint_writer_free(NNT_MOVE(transfer->written.writer));
    return nnt_job_spec_pin(transfer->spec, store, id, err);
}

static serve_fn *const servers[] = {
    [NNT__PB__FROM_RUNNER__BODY_READ_CHUNK] = read_chunk,
    [NNT__PB__FROM_RUNNER__BODY_SAVE_TENSOR] = save_tensor,
    [NNT__PB__FROM_RUNNER__BODY_SAVE_CHUNK] = save_chunk,
    [NNT__PB__FROM_RUNNER__BODY_COMMIT] = commit,
    [NNT__PB__FROM_RUNNER__BODY_FROZEN_FILE] = frozen_file,
};

bool nnt_job_transfer_handles(const Nnt__Pb__FromRunner *message)
{
    return message->body_case < NNT_COUNT(servers) && servers[message->body_case];
}

int nnt_job_transfer_serve(nnt_job_transfer *transfer, nnt_store *store, nnt_error *err)
{
    return servers[transfer->request->body_case](transfer, store, err);
}

int nnt_job_transfer_conclude(nnt_job_transfer *transfer, nnt_store *store,
                              const Nnt__Pb__Done *done, nnt_error *err)
{
    if (!transfer->ops->conclude)
        return 0;
    const nnt_job_checkpoint *held = transfer->held ? &transfer->written : NULL;
    return transfer->ops->conclude(transfer->owner, store, done, held, err);
}

void nnt_job_transfer_clear(nnt_job_transfer *transfer, nnt_store *store)
{
    nnt_close(&transfer->frozen_fd);
    nnt_store_frozen_discard(store, &transfer->draft);
    nnt_message_free(NNT_MOVE(transfer->request));
    free(NNT_MOVE(transfer->chunk.data));
    nnt_checkpoint_writer_free(NNT_MOVE(transfer->written.writer));
    nnt_region_clear(&transfer->held_state);
}

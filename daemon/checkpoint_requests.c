/* Requests about checkpoints. */
#include "daemon/checkpoint_requests.h"

#include "daemon/inference.h"
#include "daemon/requests.h"
#include "daemon/run.h"
#include "daemon/run_report.h"
#include "daemon/sliced_call.h"

int nnt_reply_with_checkpoint(nnt_call *call, nnt_store *store, uint64_t id, nnt_error *err)
{
    nnt_stored_checkpoint checkpoint;
    NNT_TRY(nnt_store_checkpoint_get(store, call->user, id, &checkpoint, err));
    call->reply.body_case = NNT__PB__REPLY__BODY_CHECKPOINT;
    call->reply.checkpoint = nnt_pb_checkpoint(&call->region, &checkpoint);
    return call->reply.checkpoint ? 0 : nnt_fail_memory(err);
}

int nnt_answer_checkpoint_list(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const char *model = call->request->checkpoint_list->name;
    NNT_TRY(nnt_request_check_name("model", model, err));
    nnt_stored_checkpoint *checkpoints;
    size_t count;
    NNT_TRY(nnt_store_checkpoint_list(store, call->user, model, &call->region, &checkpoints, &count,
                                      err));
    Nnt__Pb__Checkpoints *list = nnt_message_new(&call->region, &nnt__pb__checkpoints__descriptor);
    Nnt__Pb__Checkpoint **items = nnt_region_alloc(&call->region, count, sizeof *items);
    if (!list || !items)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        items[i] = nnt_pb_checkpoint(&call->region, &checkpoints[i]);
        if (!items[i])
            return nnt_fail_memory(err);
    }
    list->n_checkpoints = count;
    list->checkpoints = items;
    call->reply.body_case = NNT__PB__REPLY__BODY_CHECKPOINTS;
    call->reply.checkpoints = list;
    return 0;
}

typedef struct {
    const nnt_run *run; /* Valid while the call is one of its savers. */
    uint64_t checkpoint;
} saving;

static int read_saved(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const saving *self = call->context;
    return nnt_reply_with_checkpoint(call, store, self->checkpoint, err);
}

static void on_saved(nnt_call *call)
{
    saving *self = call->context;
    self->checkpoint = self->run->saved;
    nnt_call_store(call, read_saved, nnt_call_finish);
}

static int await_checkpoint(nnt_call *call, nnt_run *run, nnt_error *err)
{
    saving *self = nnt_region_alloc(&call->region, 1, sizeof *self);
    if (!self)
        return nnt_fail_memory(err);
    NNT_TRY(nnt_run_save(run, err));
    self->run = run;
    call->context = self;
    nnt_call_park(call, &run->savers, on_saved);
    return 0;
}

static int explain_missing_run(nnt_call *call, nnt_store *store, nnt_error *err)
{
    return nnt_run_fail_absent(call, store, call->request->checkpoint_save->id, err);
}

void nnt_start_checkpoint_save(nnt_call *call)
{
    nnt_run *run = nnt_run_find(call->service, call->user, call->request->checkpoint_save->id);
    nnt_error err;
    if (!run)
        nnt_call_store(call, explain_missing_run, nnt_call_finish);
    else if (await_checkpoint(call, run, &err) < 0)
        nnt_call_fail(call, &err);
}

static int begin_restoring(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const Nnt__Pb__CheckpointRestore *request = call->request->checkpoint_restore;
    NNT_TRY(nnt_request_check_name("model", request->model, err));
    NNT_TRY(nnt_request_check_id("checkpoint", request->id, err));
    /* The reply is made first, so that nothing can fail once the change has been made. */
    NNT_TRY(nnt_reply_with_checkpoint(call, store, request->id, err));
    call->reply.checkpoint->current = true;
    call->context = nnt_region_alloc(&call->region, 1, sizeof(nnt_chunk_cursor));
    return call->context ? 0 : nnt_fail_memory(err);
}

static int restore_slice(nnt_call *call, nnt_store *store, nnt_slice_output *output, nnt_error *err)
{
    (void)output;
    if (!call->context)
        NNT_TRY(begin_restoring(call, store, err));
    const Nnt__Pb__CheckpointRestore *request = call->request->checkpoint_restore;
    int more = nnt_store_checkpoint_restore(store, call->user, request->model, request->id,
                                            call->context, err);
    NNT_TRY(more);
    return more ? NNT_SLICE_MORE : NNT_SLICE_LAST;
}

static void after_restoring(nnt_call *call)
{
    nnt_inference_forget(call->service->inference, call->user,
                         call->request->checkpoint_restore->model);
    nnt_call_finish(call);
}

void nnt_start_checkpoint_restore(nnt_call *call)
{
    static const nnt_sliced_work work = {.slice = restore_slice};
    nnt_call_in_slices(call, &work, after_restoring);
}

int nnt_answer_checkpoint_remove(nnt_call *call, nnt_store *store, nnt_error *err)
{
    uint64_t id = call->request->checkpoint_remove->id;
    NNT_TRY(nnt_request_check_id("checkpoint", id, err));
    return nnt_store_checkpoint_remove(store, call->user, id, err);
}

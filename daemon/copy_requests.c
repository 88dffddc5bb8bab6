/* Requests that copy a model, for its user or for everyone. */
#include "daemon/model_requests.h"
#include "daemon/requests.h"
#include "daemon/sliced_call.h"
#include "daemon/users.h"
#include "storage/model_copy.h"

static int copy_some(nnt_call *call, nnt_store *store, uid_t owner, const char *from,
                     uid_t new_owner, const char *to, nnt_error *err)
{
    NNT_TRY(nnt_request_check_name("model", from, err));
    NNT_TRY(nnt_request_check_name("model", to, err));
    nnt_store_copy *copy = call->context;
    if (!copy)
        NNT_TRY(nnt_store_copy_new(store, owner, from, new_owner, to, &copy, err));
    call->context = copy;
    int more = nnt_store_copy_advance(copy, err);
    NNT_TRY(more);
    if (more)
        return NNT_SLICE_MORE;
    NNT_TRY(nnt_reply_with_model(call, store, new_owner, to, err));
    return NNT_SLICE_LAST;
}

static void release_copy(void *context)
{
    nnt_store_copy_free(context);
}

static int copy_slice(nnt_call *call, nnt_store *store, nnt_slice_output *output, nnt_error *err)
{
    (void)output;
    const Nnt__Pb__ModelCopy *request = call->request->model_copy;
    uid_t owner = request->published ? NNT_STORE_EVERYONE : call->user;
    return copy_some(call, store, owner, request->from, call->user, request->to, err);
}

void nnt_start_model_copy(nnt_call *call)
{
    static const nnt_sliced_work work = {copy_slice, release_copy};
    nnt_call_in_slices(call, &work, nnt_call_finish);
}

static int publish_slice(nnt_call *call, nnt_store *store, nnt_slice_output *output, nnt_error *err)
{
    (void)output;
    const Nnt__Pb__ModelPublish *request = call->request->model_publish;
    const char *name = request->name ? request->name : request->model;
    return copy_some(call, store, call->user, request->model, NNT_STORE_EVERYONE, name, err);
}

void nnt_start_model_publish(nnt_call *call)
{
    static const nnt_sliced_work work = {publish_slice, release_copy};
    nnt_error err;
    if (nnt_user_check_admin(call->user, "publish a model", &err) < 0)
        nnt_call_fail(call, &err);
    else
        nnt_call_in_slices(call, &work, nnt_call_finish);
}

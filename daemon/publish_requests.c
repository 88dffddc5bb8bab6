/* Requests about the models that an administrator offers to every user. */
#include "daemon/model_requests.h"
#include "daemon/requests.h"
#include "daemon/users.h"

int nnt_answer_model_unpublish(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const char *name = call->request->model_unpublish->name;
    NNT_TRY(nnt_user_check_admin(call->user, "unpublish a model", err));
    NNT_TRY(nnt_request_check_name("model", name, err));
    return nnt_store_model_remove(store, NNT_STORE_EVERYONE, name, err);
}

int nnt_answer_published_list(nnt_call *call, nnt_store *store, nnt_error *err)
{
    return nnt_reply_with_models(call, store, NNT_STORE_EVERYONE, err);
}

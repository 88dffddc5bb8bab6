/* Decides which server takes an inference request, and which servers stay. Every count is for one
 * user, so that users meet only in the allowance of memory. */
#include "daemon/inference.h"

#include <string.h>

#include "daemon/bounds.h"
#include "daemon/inference_server.h"
#include "daemon/requests.h"

/* Servers that are working. One connection cannot have all of a user's. */
enum {
    MAX_WORKING_PER_CONNECTION = NNT_MAX_WARM_MODELS,
    MAX_WORKING_PER_USER = 2 * NNT_MAX_WARM_MODELS,
};

struct nnt_inference {
    nnt_server_group group;
    nnt_call_list waiting; /* For room to start a server, oldest first. */
};

static bool serves(const nnt_server *server, uid_t user, const char *model)
{
    return server->user == user && nnt_server_takes_calls(server) &&
           strcmp(server->model, model) == 0;
}

static nnt_server *find_server(nnt_inference *inference, const nnt_call *call)
{
    const Nnt__Pb__Infer *request = call->request->infer;
    nnt_server *found;
    TAILQ_FOREACH (found, &inference->group.servers, link) {
        if (serves(found, call->user, request->model) &&
            found->budget_bytes == request->budget_bytes)
            return found;
    }
    return NULL;
}

/* A NULL connection stands for all of the user's. */
static size_t count_working(const nnt_inference *inference, uid_t user,
                            const nnt_connection *connection)
{
    size_t count = 0;
    const nnt_server *each;
    TAILQ_FOREACH (each, &inference->group.servers, link) {
        count += each->user == user && nnt_server_is_working(each) &&
                 (!connection || nnt_server_has_call_from(each, connection));
    }
    return count;
}

/* A flood can keep a server working for ever, so the oldest takes no more calls. */
static void make_way(nnt_inference *inference, uid_t user)
{
    nnt_server *oldest = NULL;
    nnt_server *each;
    TAILQ_FOREACH (each, &inference->group.servers, link) {
        if (each->user != user || !each->ready_ms || !nnt_server_is_working(each))
            continue;
        if (!oldest || each->ready_ms < oldest->ready_ms)
            oldest = each;
    }
    if (oldest)
        nnt_server_retire(oldest);
}

/* Leaves the call where it is if nothing can take it now. */
static void try_to_place(nnt_inference *inference, nnt_call *call)
{
    nnt_server *found = find_server(inference, call);
    if (found)
        nnt_server_add(found, call);
    else if (count_working(inference, call->user, NULL) >= MAX_WORKING_PER_USER)
        make_way(inference, call->user);
    else if (count_working(inference, call->user, call->connection) < MAX_WORKING_PER_CONNECTION)
        nnt_server_start(&inference->group, call);
}

static void place(nnt_call *call)
{
    nnt_inference *inference = call->service->inference;
    if (call->service->stopping) {
        nnt_call_refuse(call, -ECANCELED, "the daemon is stopping");
    } else if (nnt_call_client_is_behind(call)) {
        nnt_call_await_client(call, place);
    } else {
        nnt_call_park(call, &inference->waiting, NULL);
        try_to_place(inference, call);
    }
}

static void place_waiting(nnt_inference *inference, uid_t user)
{
    nnt_call *next = TAILQ_FIRST(&inference->waiting);
    while (next) {
        nnt_call *call = next;
        next = TAILQ_NEXT(call, parked);
        if (call->user == user)
            try_to_place(inference, call);
    }
}

/* Only servers that have loaded count, so that asking for a missing model evicts nothing. */
static void evict_surplus(nnt_inference *inference, uid_t user)
{
    size_t count = 0;
    nnt_server *each;
    TAILQ_FOREACH (each, &inference->group.servers, link)
        count += each->user == user && each->ready_ms && nnt_server_takes_calls(each);
    TAILQ_FOREACH (each, &inference->group.servers, link) {
        if (count > NNT_MAX_WARM_MODELS && each->user == user && nnt_server_takes_calls(each) &&
            nnt_server_is_idle(each)) {
            nnt_server_retire(each);
            count--;
        }
    }
}

static void on_changed(nnt_service *service, uid_t user)
{
    if (service->stopping)
        return;
    place_waiting(service->inference, user);
    evict_surplus(service->inference, user);
}

int nnt_inference_new(nnt_inference **out, nnt_error *err)
{
    nnt_inference *inference = nnt_malloc(sizeof *inference);
    if (!inference)
        return nnt_fail_memory(err);
    inference->group = (nnt_server_group){.place = place, .changed = on_changed};
    TAILQ_INIT(&inference->group.servers);
    TAILQ_INIT(&inference->waiting);
    *out = inference;
    return 0;
}

void nnt_inference_free(nnt_inference *inference)
{
    free(inference);
}

void nnt_inference_forget(nnt_inference *inference, uid_t user, const char *model)
{
    nnt_server *each;
    TAILQ_FOREACH (each, &inference->group.servers, link) {
        if (serves(each, user, model))
            nnt_server_retire(each);
    }
}

void nnt_inference_stop(nnt_inference *inference)
{
    static const nnt_error stopping = {-ECANCELED, "the daemon is stopping"};
    nnt_server *each;
    TAILQ_FOREACH (each, &inference->group.servers, link)
        nnt_server_abort(each, &stopping);
}

void nnt_start_infer(nnt_call *call)
{
    nnt_error err;
    if (nnt_request_check_name("model", call->request->infer->model, &err) < 0)
        nnt_call_fail(call, &err);
    else
        place(call);
}

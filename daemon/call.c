/* Moves a call between the loop, the store thread and the lists where it waits. */
#include "daemon/call.h"

#include "base/io.h"
#include "daemon/connection.h"
#include "daemon/tuner.h"

static void end(nnt_call *call)
{
    nnt_call_unpark(call);
    nnt_connection_remove_call(call->connection, call);
    nnt_close(&call->shared_fd);
    nnt_message_free(call->request);
    nnt_region_clear(&call->region);
    free(call);
}

int nnt_call_send(nnt_call *call, Nnt__Pb__Reply *reply, nnt_error *err)
{
    NNT_PB_SET(reply, id, call->request->id);
    NNT_PB_SET(reply, more, true);
    return nnt_connection_send(call->connection, reply, err);
}

void nnt_call_finish(nnt_call *call)
{
    nnt_tuner_note_request(call->service->tuner, call->request);
    nnt_error err;
    NNT_PB_SET(&call->reply, id, call->request->id);
    call->reply.has_more = false;
    if (nnt_connection_send(call->connection, &call->reply, &err) < 0) {
        nnt_error_prefix(&err, "cannot reply");
        nnt_call_fail(call, &err);
        return;
    }
    end(call);
}

void nnt_call_fail(nnt_call *call, const nnt_error *failure)
{
    nnt_connection_send_error(call->connection, call->request->id, failure);
    end(call);
}

void nnt_call_refuse(nnt_call *call, int code, const char *format, ...)
{
    nnt_error failure;
    va_list args;
    va_start(args, format);
    nnt_error_vset(&failure, code, format, args);
    va_end(args);
    nnt_call_fail(call, &failure);
}

static int do_work(void *context, nnt_store *store, nnt_error *err)
{
    nnt_call *call = context;
    return call->work(call, store, err);
}

static void after_work(void *context, const nnt_error *failure)
{
    nnt_call *call = context;
    if (failure)
        nnt_call_fail(call, failure);
    else
        call->next(call);
}

void nnt_call_store(nnt_call *call, nnt_call_work_fn *work, nnt_call_fn *next)
{
    call->work = work;
    call->next = next;
    nnt_store_thread_submit_for(call->service->store, call->user, &call->task, do_work, after_work,
                                call);
}

void nnt_call_park(nnt_call *call, nnt_call_list *list, nnt_call_fn *next)
{
    if (nnt_connection_has_ended(call->connection)) {
        if (!call->abandoned)
            end(call);
        return;
    }
    nnt_call_unpark(call);
    call->next = next;
    call->parked_in = list;
    TAILQ_INSERT_TAIL(list, call, parked);
}

void nnt_call_unpark(nnt_call *call)
{
    if (call->parked_in)
        TAILQ_REMOVE(call->parked_in, call, parked);
    call->parked_in = NULL;
}

void nnt_call_wake_all(nnt_call_list *list)
{
    /* They move aside first, since a woken call may park in the same list again. */
    nnt_call_list woken = TAILQ_HEAD_INITIALIZER(woken);
    TAILQ_CONCAT(&woken, list, parked);
    nnt_call *call;
    TAILQ_FOREACH (call, &woken, parked)
        call->parked_in = &woken;

    while ((call = TAILQ_FIRST(&woken))) {
        nnt_call_unpark(call);
        call->next(call);
    }
}

void nnt_call_fail_all(nnt_call_list *list, const nnt_error *failure)
{
    while (!TAILQ_EMPTY(list))
        nnt_call_fail(TAILQ_FIRST(list), failure);
}

bool nnt_call_client_is_behind(const nnt_call *call)
{
    return nnt_connection_is_congested(call->connection);
}

void nnt_call_await_client(nnt_call *call, nnt_call_fn *next)
{
    nnt_call_park(call, nnt_connection_drain_list(call->connection), next);
}

void nnt_call_abandon(nnt_call *call)
{
    bool was_parked = call->parked_in;
    nnt_call_unpark(call);
    if (call->abandoned)
        call->abandoned(call);
    else if (was_parked)
        end(call);
}

/* Moves a call to and fro between the store thread and its client. */
#include "daemon/sliced_call.h"

#include "daemon/bounds.h"
#include "daemon/connection.h"

enum {
    LATER_MS = 5
};

typedef struct nnt_slicing {
    const nnt_sliced_work *work;
    nnt_call_fn *next;
    nnt_slice_output output;
    int result;
    nnt_error failure;
    bool is_released;
    bool storing; /* A step is under way, which will itself notice if the client goes. */
    uv_timer_t timer;
} slicing;

static const nnt_error client_gone = {-ECANCELED, "the client has gone"};

static void on_closed(uv_handle_t *timer)
{
    slicing *self = timer->data;
    nnt_region_clear(&self->output.region);
    free(self);
}

static void conclude(nnt_call *call)
{
    slicing *self = NNT_MOVE(call->slicing);
    call->abandoned = NULL;
    self->timer.data = self;
    uv_close((uv_handle_t *)&self->timer, on_closed);
    if (self->result < 0)
        nnt_call_fail(call, &self->failure);
    else
        self->next(call);
}

static int release(nnt_call *call, nnt_store *store, nnt_error *err)
{
    (void)store;
    (void)err;
    slicing *self = call->slicing;
    if (self->work->release && !self->is_released)
        self->work->release(call->context);
    self->is_released = true;
    return 0;
}

static void submit(nnt_call *call, nnt_call_work_fn *work, nnt_call_fn *next)
{
    uv_timer_stop(&call->slicing->timer);
    nnt_call_unpark(call);
    call->slicing->storing = true;
    nnt_call_store(call, work, next);
}

static void give_up(nnt_call *call, const nnt_error *why)
{
    call->slicing->result = why->code;
    call->slicing->failure = *why;
    submit(call, release, conclude);
}

/* A failure is kept for conclude(), which has the timer to close first. */
static int do_slice(nnt_call *call, nnt_store *store, nnt_error *err)
{
    slicing *self = call->slicing;
    nnt_region_clear(&self->output.region);
    nnt__pb__reply__init(&self->output.reply);
    self->result = self->work->slice(call, store, &self->output, &self->failure);
    return self->result > NNT_SLICE_LAST ? 0 : release(call, store, err);
}

static nnt_call_fn on_sliced;

static void go_on(nnt_call *call)
{
    submit(call, do_slice, on_sliced);
}

static void on_later(uv_timer_t *timer)
{
    go_on(timer->data);
}

static void on_stalled(uv_timer_t *timer)
{
    nnt_error why;
    nnt_error_set(&why, -ETIMEDOUT, "the client read nothing for %d seconds", NNT_STALL_MS / 1000);
    give_up(timer->data, &why);
}

static void on_sliced(nnt_call *call)
{
    slicing *self = call->slicing;
    self->storing = false;
    Nnt__Pb__Reply *reply = &self->output.reply;
    bool sends = self->result >= 0 && reply->body_case != NNT__PB__REPLY__BODY__NOT_SET;
    nnt_error why;
    if (sends && nnt_call_send(call, reply, &why) < 0) {
        give_up(call, &why);
    } else if (self->result <= NNT_SLICE_LAST) {
        conclude(call);
    } else if (nnt_connection_has_ended(call->connection)) {
        give_up(call, &client_gone);
    } else if (sends && nnt_call_client_is_behind(call)) {
        uv_timer_start(&self->timer, on_stalled, NNT_STALL_MS, 0);
        nnt_call_await_client(call, go_on);
    } else if (self->result == NNT_SLICE_LATER) {
        uv_timer_start(&self->timer, on_later, LATER_MS, 0);
    } else {
        go_on(call);
    }
}

static void on_abandoned(nnt_call *call)
{
    if (!call->slicing->storing)
        give_up(call, &client_gone);
}

void nnt_call_in_slices(nnt_call *call, const nnt_sliced_work *work, nnt_call_fn *next)
{
    slicing *self = nnt_calloc(1, sizeof *self);
    if (!self) {
        nnt_call_refuse(call, -ENOMEM, "out of memory");
        return;
    }
    self->work = work;
    self->next = next;
    uv_timer_init(&call->service->loop, &self->timer);
    self->timer.data = call;
    call->slicing = self;
    call->abandoned = on_abandoned;
    go_on(call);
}

/* Moves a call to and fro between the store thread and its client. */
#include "daemon/sliced_call.h"

#include "daemon/bounds.h"
#include "daemon/connection.h"

enum {
    LATER_MS = 5
};

typedef struct {
    nnt_call *call;
    const nnt_sliced_work *work;
    void *state;
    nnt_region region;
    Nnt__Pb__Reply reply;
    int result;
    nnt_error failure;
    bool storing; /* A step is under way, which will itself notice if the client goes. */
    uv_timer_t timer;
} sliced;

static void on_closed(uv_handle_t *timer)
{
    sliced *self = timer->data;
    nnt_region_clear(&self->region);
    free(self);
}

static void on_released(nnt_call *call)
{
    sliced *self = call->context;
    uv_close((uv_handle_t *)&self->timer, on_closed);
    if (self->result < 0)
        nnt_call_fail(call, &self->failure);
    else
        nnt_call_finish(call);
}

static int release(nnt_call *call, nnt_store *store, nnt_error *err)
{
    (void)store;
    (void)err;
    sliced *self = call->context;
    self->work->release(self->state);
    return 0;
}

static void submit(sliced *self, nnt_call_work_fn *work, nnt_call_fn *next)
{
    uv_timer_stop(&self->timer);
    nnt_call_unpark(self->call);
    self->storing = true;
    nnt_call_store(self->call, work, next);
}

/* A failure is kept for later, since the state has to be released first. */
static int do_slice(nnt_call *call, nnt_store *store, nnt_error *err)
{
    (void)err;
    sliced *self = call->context;
    nnt_region_clear(&self->region);
    nnt__pb__reply__init(&self->reply);
    self->result =
        self->work->slice(call, store, &self->state, &self->region, &self->reply, &self->failure);
    return 0;
}

static nnt_call_fn on_sliced;

static void go_on(nnt_call *call)
{
    submit(call->context, do_slice, on_sliced);
}

static void on_later(uv_timer_t *timer)
{
    const sliced *self = timer->data;
    go_on(self->call);
}

static void on_stalled(uv_timer_t *timer)
{
    sliced *self = timer->data;
    self->result = nnt_fail(&self->failure, -ETIMEDOUT, "the client read nothing for %d seconds",
                            NNT_STALL_MS / 1000);
    submit(self, release, on_released);
}

static void on_sliced(nnt_call *call)
{
    sliced *self = call->context;
    if (self->result >= 0 && self->reply.body_case != NNT__PB__REPLY__BODY__NOT_SET) {
        int rc = nnt_call_send(call, &self->reply, &self->failure);
        self->result = rc < 0 ? rc : self->result;
    }
    self->storing = false;
    if (self->result <= NNT_SLICE_LAST || nnt_connection_has_ended(call->connection)) {
        submit(self, release, on_released);
    } else if (nnt_call_client_is_behind(call)) {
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
    sliced *self = call->context;
    if (!self->storing)
        submit(self, release, on_released);
}

void nnt_call_in_slices(nnt_call *call, const nnt_sliced_work *work)
{
    sliced *self = nnt_calloc(1, sizeof *self);
    if (!self) {
        nnt_call_refuse(call, -ENOMEM, "out of memory");
        return;
    }
    self->call = call;
    self->work = work;
    uv_timer_init(&call->service->loop, &self->timer);
    self->timer.data = self;
    call->context = self;
    call->abandoned = on_abandoned;
    go_on(call);
}

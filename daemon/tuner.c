/* Looks over every user's orders after a change. */
#include "daemon/tuner.h"

#include <inttypes.h>

#include "base/log.h"
#include "daemon/run.h"

struct nnt_tuner {
    nnt_service *service;
    uv_timer_t timer;
    nnt_call_list awaiting_run_end;

    bool reviewing; /* While it is set, the rest is the store thread's. */
    nnt_task task;
    nnt_region region;
    nnt_orders orders;
};

static void queue_run(nnt_service *service, const nnt_order *order)
{
    nnt_run *run;
    nnt_error err;
    if (nnt_run_add(service, &order->started, &run, &err) < 0)
        nnt_log(NNT_LOG_ERROR, "run %" PRIu64 " waits until the daemon next starts: %s",
                order->started.id, err.message);
    else
        nnt_log(NNT_LOG_INFO, "order \"%s\" starts run %" PRIu64 " for %" PRIu64 " new samples",
                order->stored.name, order->started.id, order->started_for);
}

void nnt_tuner_queue_runs(nnt_service *service, const nnt_orders *orders)
{
    /* The next daemon finds them in the store. */
    if (service->stopping)
        return;
    bool queued = false;
    for (size_t i = 0; i < orders->count; i++) {
        if (!orders->items[i].started.id)
            continue;
        queue_run(service, &orders->items[i]);
        queued = true;
    }
    if (queued)
        nnt_queue_advance(service);
}

static int start_due_orders(void *context, nnt_store *store, nnt_error *err)
{
    nnt_tuner *self = context;
    const nnt_order_context with = {self->service->config, store, &self->region};
    NNT_TRY(nnt_orders_load(&with, NULL, NULL, &self->orders, err));
    nnt_orders_start_due(&with, &self->orders);
    return 0;
}

static void on_reviewed(void *context, const nnt_error *failure)
{
    nnt_tuner *self = context;
    if (failure)
        nnt_log(NNT_LOG_WARNING, "cannot look at the standing orders: %s", failure->message);
    else
        nnt_tuner_queue_runs(self->service, &self->orders);
    nnt_region_clear(&self->region);
    self->reviewing = false;
}

static void review_soon(nnt_tuner *tuner);

static void review(uv_timer_t *timer)
{
    nnt_tuner *self = timer->data;
    if (self->service->stopping)
        return;
    if (self->reviewing) {
        review_soon(self);
        return;
    }
    self->reviewing = true;
    nnt_store_thread_submit(self->service->store, &self->task, start_due_orders, on_reviewed, self);
}

/* A burst of changes leads to one look at the orders. */
static void review_soon(nnt_tuner *tuner)
{
    const nnt_config *config = tuner->service->config;
    uint64_t delay_ms = config->poll_ms;
    /* Otherwise an idle daemon could exit first. */
    if (config->idle_exit_ms && config->idle_exit_ms / 2 < delay_ms)
        delay_ms = config->idle_exit_ms / 2;
    if (!uv_is_active((uv_handle_t *)&tuner->timer))
        uv_timer_start(&tuner->timer, review, delay_ms, 0);
}

void nnt_tuner_note_request(nnt_tuner *tuner, const Nnt__Pb__Request *request)
{
    switch (request->body_case) {
    case NNT__PB__REQUEST__BODY_DATASET_OPEN:
    case NNT__PB__REQUEST__BODY_DATASET_COMMIT:
    case NNT__PB__REQUEST__BODY_MODEL_ADD:
    case NNT__PB__REQUEST__BODY_MODEL_COPY:
    case NNT__PB__REQUEST__BODY_TUNE_ADD:
        review_soon(tuner);
        break;
    default:
        break;
    }
}

void nnt_tuner_note_run_ended(nnt_tuner *tuner)
{
    /* First, so that those who ended an order's run act before it can start another. */
    nnt_call_wake_all(&tuner->awaiting_run_end);
    review(&tuner->timer);
}

void nnt_tuner_await_run_end(nnt_call *call, nnt_call_fn *next)
{
    nnt_call_park(call, &call->service->tuner->awaiting_run_end, next);
}

int nnt_tuner_start(nnt_service *service, nnt_error *err)
{
    nnt_tuner *self = nnt_calloc(1, sizeof *self);
    if (!self)
        return nnt_fail_memory(err);
    self->service = service;
    TAILQ_INIT(&self->awaiting_run_end);
    uv_timer_init(&service->loop, &self->timer);
    self->timer.data = self;
    uv_unref((uv_handle_t *)&self->timer);
    service->tuner = self;
    review(&self->timer);
    return 0;
}

void nnt_tuner_free(nnt_tuner *tuner)
{
    free(tuner);
}

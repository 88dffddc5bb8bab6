/* Ties a job to the call that waits for it. */
#include "daemon/short_job.h"

#include "daemon/bounds.h"
#include "daemon/queue.h"
#include "daemon/requests.h"

typedef struct {
    nnt_call *call;
    const nnt_short_job_def *def;
    nnt_job_ops ops;
    uint64_t budget_bytes;
    nnt_job *job;
    nnt_ticket ticket;
} short_job;

static int prepare(void *owner, nnt_store *store, nnt_job_spec *spec, nnt_error *err)
{
    short_job *self = owner;
    NNT_PB_SET(&spec->message, threads, self->call->service->config->threads);
    return self->def->prepare(self->call, store, spec, err);
}

static int conclude(void *owner, nnt_store *store, const Nnt__Pb__Done *done,
                    const nnt_job_checkpoint *held, nnt_error *err)
{
    short_job *self = owner;
    return self->def->conclude ? self->def->conclude(self->call, store, done, held, err) : 0;
}

static void set_stalled(short_job *self, bool stalled)
{
    static const nnt_error too_long = {-ETIMEDOUT, "the client stopped reading"};
    nnt_job_set_paused(self->job, stalled);
    if (stalled)
        nnt_job_set_deadline(self->job, NNT_STALL_MS, &too_long);
    else
        nnt_job_clear_deadline(self->job);
    self->ticket.work.state = stalled ? NNT_WORK_STALLED : NNT_WORK_ACTIVE;
    nnt_queue_advance(self->call->service);
}

static void on_caught_up(nnt_call *call)
{
    set_stalled(call->context, false);
}

static int on_received(void *owner, const Nnt__Pb__FromRunner *message, nnt_error *err)
{
    short_job *self = owner;
    if (message->body_case != NNT__PB__FROM_RUNNER__BODY_OUTPUT)
        return 0;
    Nnt__Pb__Reply reply = NNT__PB__REPLY__INIT;
    reply.body_case = NNT__PB__REPLY__BODY_DATA;
    reply.data = message->output;
    NNT_TRY(nnt_call_send(self->call, &reply, err));
    if (nnt_call_client_is_behind(self->call)) {
        set_stalled(self, true);
        nnt_call_await_client(self->call, on_caught_up);
    }
    return 0;
}

static void on_ended(void *owner, const Nnt__Pb__Done *done, const nnt_error *failure)
{
    (void)done;
    short_job *self = owner; /* It is in the call's region, and ends with the call. */
    nnt_job *job = self->job;
    nnt_service *service = self->call->service;
    nnt_queue_remove(service, &self->ticket);
    if (failure)
        nnt_call_fail(self->call, failure);
    else
        nnt_call_finish(self->call);
    nnt_job_free(job);
    nnt_queue_advance(service);
}

static void on_abandoned(nnt_call *call)
{
    static const nnt_error gone = {-ECANCELED, "the client has gone"};
    short_job *self = call->context;
    if (self->ticket.work.state == NNT_WORK_WAITING)
        on_ended(self, NULL, &gone);
    else
        nnt_job_abort(self->job, &gone);
}

static void on_turn(void *owner)
{
    short_job *self = owner;
    nnt_job_start(self->job, self->budget_bytes);
}

static int enqueue(nnt_call *call, const nnt_short_job_def *def, const char *model,
                   uint64_t budget_bytes, nnt_error *err)
{
    NNT_TRY(nnt_request_check_name("model", model, err));
    NNT_TRY(nnt_queue_check_room(call->service, NNT_WORK_SHORT, call->user, err));
    short_job *self = nnt_region_alloc(&call->region, 1, sizeof *self);
    if (!self)
        return nnt_fail_memory(err);
    *self = (short_job){
        .call = call,
        .def = def,
        .budget_bytes = budget_bytes,
        .ops = {def->kind, prepare, .received = on_received, .conclude = conclude,
                .ended = on_ended},
        .ticket.work = {.kind = NNT_WORK_SHORT, .user = call->user, .client = call->connection},
        .ticket.owner = self,
        .ticket.start = on_turn,
    };
    self->job = nnt_job_new(call->service, call->user, &self->ops, self, "%s model \"%s\"",
                            def->verb, model);
    if (!self->job)
        return nnt_fail_memory(err);
    call->context = self;
    call->abandoned = on_abandoned;
    nnt_queue_add(call->service, &self->ticket);
    nnt_queue_advance(call->service);
    return 0;
}

void nnt_short_job_start(nnt_call *call, const nnt_short_job_def *def, const char *model,
                         uint64_t budget_bytes)
{
    nnt_error err;
    if (enqueue(call, def, model, budget_bytes, &err) < 0)
        nnt_call_fail(call, &err);
}

/* Hands inference requests, oldest first, to servers: runners that each hold one model. */
#include "daemon/inference.h"

#include <string.h>

#include "daemon/bounds.h"
#include "daemon/job.h"
#include "daemon/requests.h"

typedef struct server {
    TAILQ_ENTRY(server) link;
    nnt_inference *inference;
    uid_t user;
    char model[NNT_STORE_MAX_NAME_BYTES + 1];
    uint64_t budget_bytes;
    nnt_job *job;
    uint64_t checkpoint;

    nnt_call *call; /* NULL if it is idle, or if the client has gone. */
    bool busy;      /* Loading, or answering. */
    bool stalled;   /* Waiting for its client to read. */
    bool retired;   /* It takes no more requests. */
} server;

struct nnt_inference {
    nnt_service *service;
    TAILQ_HEAD(, server) servers; /* The one that has been idle for longest comes first. */
    nnt_call_list waiting;
};

static void dispatch(nnt_inference *inference);

int nnt_inference_new(nnt_service *service, nnt_inference **out, nnt_error *err)
{
    nnt_inference *inference = nnt_malloc(sizeof *inference);
    if (!inference)
        return nnt_fail_memory(err);
    inference->service = service;
    TAILQ_INIT(&inference->servers);
    TAILQ_INIT(&inference->waiting);
    *out = inference;
    return 0;
}

void nnt_inference_free(nnt_inference *inference)
{
    free(inference);
}

static bool serves(const server *self, uid_t user, const char *model)
{
    return !self->retired && self->user == user && strcmp(self->model, model) == 0;
}

static server *find_server(nnt_inference *inference, const nnt_call *call)
{
    const Nnt__Pb__Infer *request = call->request->infer;
    server *found;
    TAILQ_FOREACH (found, &inference->servers, link) {
        if (serves(found, call->user, request->model) &&
            found->budget_bytes == request->budget_bytes)
            return found;
    }
    return NULL;
}

static void retire(server *self)
{
    self->retired = true;
    if (!self->busy)
        nnt_job_dismiss(self->job);
}

void nnt_inference_forget(nnt_inference *inference, uid_t user, const char *model)
{
    server *each;
    TAILQ_FOREACH (each, &inference->servers, link) {
        if (serves(each, user, model))
            retire(each);
    }
    dispatch(inference);
}

void nnt_inference_stop(nnt_inference *inference)
{
    static const nnt_error stopping = {-ECANCELED, "the daemon is stopping"};
    server *each;
    TAILQ_FOREACH (each, &inference->servers, link) {
        retire(each);
        nnt_job_abort(each->job, &stopping);
    }
}

/* It waits until a new server has loaded, so that asking for a missing model evicts nothing. */
static void evict_surplus(nnt_inference *inference)
{
    size_t count = 0;
    server *each;
    TAILQ_FOREACH (each, &inference->servers, link)
        count += !each->retired;
    TAILQ_FOREACH (each, &inference->servers, link) {
        if (count > NNT_MAX_WARM_MODELS && !each->retired && !each->busy) {
            retire(each);
            count--;
        }
    }
}

static void become_idle(server *self)
{
    static const nnt_error unused = {-ECANCELED, "the model is no longer in use"};
    nnt_inference *inference = self->inference;
    self->busy = false;
    TAILQ_REMOVE(&inference->servers, self, link);
    TAILQ_INSERT_TAIL(&inference->servers, self, link);
    if (self->retired)
        nnt_job_dismiss(self->job);
    else
        nnt_job_set_deadline(self->job, NNT_WARM_MS, &unused);
    dispatch(inference);
    evict_surplus(inference);
    if (!self->busy)
        nnt_job_set_idle(self->job, true);
}

static void on_evicted(void *owner)
{
    retire(owner);
}

static void set_stalled(server *self, bool stalled)
{
    static const nnt_error too_long = {-ETIMEDOUT, "the client stopped reading"};
    self->stalled = stalled;
    nnt_job_set_paused(self->job, stalled);
    if (stalled)
        nnt_job_set_deadline(self->job, NNT_STALL_MS, &too_long);
    else
        nnt_job_clear_deadline(self->job);
}

static void on_caught_up(nnt_call *call)
{
    set_stalled(call->context, false);
}

/* The runner cannot be interrupted, so the rest of its answer is read and dropped. */
static void on_abandoned(nnt_call *call)
{
    static const nnt_error gone = {-ECANCELED, "the client has gone"};
    server *self = call->context;
    self->call = NULL;
    if (nnt_job_is_starved(self->job))
        nnt_job_abort(self->job, &gone);
    set_stalled(self, false);
    nnt_call_finish(call);
}

static void send_request(server *self)
{
    Nnt__Pb__ToRunner message = NNT__PB__TO_RUNNER__INIT;
    message.body_case = NNT__PB__TO_RUNNER__BODY_INFER;
    message.infer = self->call->request->infer;
    nnt_job_clear_deadline(self->job);
    nnt_job_send(self->job, &message);
}

static void forward(server *self, const Nnt__Pb__Answer *answer)
{
    nnt_call *call = self->call;
    nnt_error err;
    if (answer->error) {
        err = nnt_error_from_pb(answer->error);
        nnt_call_fail(NNT_MOVE(self->call), &err);
        return;
    }
    call->reply.body_case = NNT__PB__REPLY__BODY_TENSORS;
    call->reply.tensors = answer->outputs;
    if (answer->outputs)
        NNT_PB_SET(answer->outputs, checkpoint, self->checkpoint);
    if (!answer->more) {
        nnt_call_finish(NNT_MOVE(self->call));
    } else if (nnt_call_send(call, &call->reply, &err) < 0) {
        nnt_call_fail(NNT_MOVE(self->call), &err);
    } else if (nnt_call_client_is_behind(call)) {
        set_stalled(self, true);
        nnt_call_await_client(call, on_caught_up);
        dispatch(self->inference);
    }
}

static int on_received(void *owner, const Nnt__Pb__FromRunner *message, nnt_error *err)
{
    (void)err;
    server *self = owner;
    if (message->body_case == NNT__PB__FROM_RUNNER__BODY_READY) {
        if (self->call)
            send_request(self);
        else
            become_idle(self);
    } else if (message->body_case == NNT__PB__FROM_RUNNER__BODY_ANSWER) {
        if (self->call)
            forward(self, message->answer);
        if (message->answer->error || !message->answer->more)
            become_idle(self);
    }
    return 0;
}

static void on_ended(void *owner, const Nnt__Pb__Done *done, const nnt_error *failure)
{
    (void)done;
    static const nnt_error quit = {-EPROTO, "the runner ended without an answer"};
    server *self = owner;
    nnt_inference *inference = self->inference;
    TAILQ_REMOVE(&inference->servers, self, link);
    if (self->call)
        nnt_call_fail(self->call, failure ? failure : &quit);
    nnt_job_free(self->job);
    free(self);
    dispatch(inference);
}

static int prepare(void *owner, nnt_store *store, nnt_job_spec *spec, nnt_error *err)
{
    server *self = owner;
    NNT_PB_SET(&spec->message, threads, self->inference->service->config->threads);
    NNT_TRY(nnt_job_spec_set_model(spec, store, self->model, 0, err));
    self->checkpoint = spec->checkpoint;
    return 0;
}

static void assign(server *self, nnt_call *call)
{
    nnt_call_unpark(call);
    call->context = self;
    call->abandoned = on_abandoned;
    self->call = call;
    self->busy = true;
}

static void start_server(nnt_inference *inference, nnt_call *call)
{
    static const nnt_job_ops ops = {NNT__PB__JOB__KIND__SERVE, prepare, .evicted = on_evicted,
                                    .received = on_received, .ended = on_ended};
    const char *model = call->request->infer->model;
    server *self = nnt_calloc(1, sizeof *self);
    nnt_job *job =
        nnt_job_new(call->service, call->user, &ops, self, "serving model \"%s\"", model);
    if (!self || !job) {
        free(self);
        nnt_job_free(job);
        nnt_call_refuse(call, -ENOMEM, "out of memory");
        return;
    }
    self->inference = inference;
    self->user = call->user;
    self->budget_bytes = call->request->infer->budget_bytes;
    self->job = job;
    snprintf(self->model, sizeof self->model, "%s", model);
    TAILQ_INSERT_TAIL(&inference->servers, self, link);
    assign(self, call);
    nnt_job_start(job, self->budget_bytes);
}

static bool has_room(const nnt_inference *inference)
{
    size_t working = 0;
    const server *each;
    TAILQ_FOREACH (each, &inference->servers, link)
        working += each->busy && !each->stalled && !nnt_job_is_starved(each->job);
    return working < NNT_MAX_WARM_MODELS;
}

static void enqueue(nnt_call *call)
{
    nnt_inference *inference = call->service->inference;
    nnt_call_park(call, &inference->waiting, NULL);
    dispatch(inference);
}

/* Leaves the call waiting if nothing can take it now. */
static void place(nnt_inference *inference, nnt_call *call)
{
    if (nnt_call_client_is_behind(call)) {
        nnt_call_await_client(call, enqueue);
        return;
    }
    server *found = find_server(inference, call);
    /* Nobody waits behind a client that does not read, or for a runner that is on its way out. */
    if (found && (found->stalled || nnt_job_is_ending(found->job)))
        retire(NNT_MOVE(found));

    if (found && !found->busy) {
        nnt_job_set_idle(found->job, false);
        assign(found, call);
        send_request(found);
    } else if (!found && has_room(inference)) {
        start_server(inference, call);
    }
}

static void dispatch(nnt_inference *inference)
{
    if (inference->service->stopping)
        return;
    nnt_call *next = TAILQ_FIRST(&inference->waiting);
    while (next) {
        nnt_call *call = next;
        next = TAILQ_NEXT(call, parked);
        place(inference, call);
    }
}

void nnt_start_infer(nnt_call *call)
{
    nnt_error err;
    if (nnt_request_check_name("model", call->request->infer->model, &err) < 0)
        nnt_call_fail(call, &err);
    else
        enqueue(call);
}

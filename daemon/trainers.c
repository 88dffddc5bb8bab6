/* Trainers: runners that do what their client says, one call at a time. A trainer lives as long as
 * the call that opened it, and so ends with its connection. */
#include "daemon/trainers.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/inference.h"
#include "daemon/job.h"
#include "daemon/requests.h"
#include "storage/revisions.h"

enum {
    MAX_TRAINERS_OF_A_USER = 16,
    /* The memory may be held by another trainer of the same, waiting, client. */
    MEMORY_WAIT_MS = 30 * 1000,
};

typedef struct nnt_open_trainer {
    struct nnt_open_trainer *next;
    uint64_t id;
    nnt_call *opening; /* Its region holds this. */
    nnt_call *call;    /* The one under way, or NULL. */
    nnt_call *closing;
    nnt_job *job; /* NULL once it has ended, for the reason in `failure`. */
    nnt_error failure;
    bool ready;
    bool abandoned;

    uint64_t seed;
    uint32_t threads;
    nnt_revision revision;
    uint64_t committed;
} trainer;

static const nnt_error closed = {-ECANCELED, "the trainer was closed"};

static void finish(trainer *self)
{
    trainer **place = &self->opening->service->trainers;
    while (*place != self)
        place = &(*place)->next;
    *place = self->next;

    nnt_call *closing = self->closing;
    if (self->ready)
        nnt_call_finish(self->opening);
    else
        nnt_call_fail(self->opening, &self->failure);
    if (closing)
        nnt_call_finish(closing);
}

/* A trainer that fails stays, without its runner, to tell later calls why. */
static void on_ended(void *owner, const Nnt__Pb__Done *done, const nnt_error *failure)
{
    (void)done;
    trainer *self = owner;
    self->failure = failure ? *failure : closed;
    nnt_job_free(NNT_MOVE(self->job));
    if (self->ready)
        nnt_error_prefix(&self->failure, "the trainer has ended");
    if (self->call)
        nnt_call_fail(NNT_MOVE(self->call), &self->failure);
    if (!self->ready || self->abandoned || self->closing)
        finish(self);
}

static void end(trainer *self)
{
    if (self->job)
        nnt_job_abort(self->job, &closed);
    else
        finish(self);
}

static void on_abandoned(nnt_call *opening)
{
    trainer *self = opening->context;
    self->abandoned = true;
    end(self);
}

void nnt_trainers_forget(nnt_service *service, uid_t user, const char *model)
{
    static const nnt_error removed = {-ENOENT, "its model was removed"};
    for (trainer *each = service->trainers, *next; each; each = next) {
        next = each->next;
        if (each->job && each->opening->user == user && strcmp(each->revision.model, model) == 0)
            nnt_job_abort(each->job, &removed);
    }
}

static int announce(trainer *self, nnt_error *err)
{
    Nnt__Pb__TrainerResult result = NNT__PB__TRAINER_RESULT__INIT;
    NNT_PB_SET(&result, trainer, self->id);
    Nnt__Pb__Reply reply = NNT__PB__REPLY__INIT;
    reply.body_case = NNT__PB__REPLY__BODY_TRAINER;
    reply.trainer = &result;
    nnt_job_clear_deadline(self->job);
    NNT_TRY(nnt_call_send(self->opening, &reply, err));
    self->ready = true;
    return 0;
}

static void answer(trainer *self, Nnt__Pb__TrainerResult *result)
{
    nnt_call *call = NNT_MOVE(self->call);
    if (result->error) {
        nnt_error err = nnt_error_from_pb(result->error);
        nnt_call_fail(call, &err);
        return;
    }
    if (call->request->trainer_call->body_case == NNT__PB__TRAINER_CALL__BODY_COMMIT)
        NNT_PB_SET(result, checkpoint, self->committed);
    call->reply.body_case = NNT__PB__REPLY__BODY_TRAINER;
    call->reply.trainer = result;
    nnt_call_finish(call);
}

static int on_received(void *owner, const Nnt__Pb__FromRunner *message, nnt_error *err)
{
    trainer *self = owner;
    if (message->body_case == NNT__PB__FROM_RUNNER__BODY_READY && !self->ready)
        return announce(self, err);
    if (message->body_case != NNT__PB__FROM_RUNNER__BODY_TRAINER_RESULT || !self->call)
        return nnt_fail(err, -EPROTO, "the runner sent message %d out of turn", message->body_case);
    answer(self, message->trainer_result);
    return 0;
}

static void on_starved(void *owner, const nnt_error *why)
{
    trainer *self = owner;
    nnt_error_set(&self->failure, -EAGAIN, "no memory came free in %d s: %s", MEMORY_WAIT_MS / 1000,
                  why->message);
    nnt_job_set_deadline(self->job, MEMORY_WAIT_MS, &self->failure);
}

static int commit(void *owner, nnt_store *store, const nnt_job_checkpoint *checkpoint, uint64_t *id,
                  nnt_error *err)
{
    const trainer *self = owner;
    nnt_revision revision = self->revision;
    revision.step = checkpoint->step;
    revision.state = checkpoint->state;
    return nnt_store_revise(store, checkpoint->writer, &revision, id, err);
}

static void on_committed(void *owner, uint64_t id, bool requested)
{
    (void)requested;
    trainer *self = owner;
    self->committed = id;
    if (self->revision.becomes_current)
        nnt_inference_forget(self->opening->service->inference, self->opening->user,
                             self->revision.model);
}

static int prepare(void *owner, nnt_store *store, nnt_job_spec *spec, nnt_error *err)
{
    trainer *self = owner;
    Nnt__Pb__TrainerOpen *request = self->opening->request->trainer_open;
    nnt_stored_model model;
    NNT_TRY(nnt_store_model_get(store, spec->user, request->model, &spec->region, &model, err));
    self->revision.model_id = model.id;
    spec->message.trainer = request;
    spec->message.settings = request->settings;
    spec->message.n_settings = request->n_settings;
    NNT_PB_SET(&spec->message, seed, self->seed);
    NNT_PB_SET(&spec->message, threads, self->threads);
    return nnt_job_spec_set_model(spec, store, request->model, 0, err);
}

static int check_room(const nnt_call *call, nnt_error *err)
{
    size_t count = 0;
    for (const trainer *each = call->service->trainers; each; each = each->next)
        count += each->opening->user == call->user && !each->abandoned;
    if (count >= MAX_TRAINERS_OF_A_USER)
        return nnt_fail(err, -EMFILE, "a user may have at most %d trainers open",
                        MAX_TRAINERS_OF_A_USER);
    return 0;
}

static int open_trainer(nnt_call *call, nnt_error *err)
{
    static const nnt_job_ops ops = {
        NNT__PB__JOB__KIND__STEP, prepare,          .starved = on_starved,
        .received = on_received,  .commit = commit, .committed = on_committed,
        .ended = on_ended,
    };
    const Nnt__Pb__TrainerOpen *request = call->request->trainer_open;
    nnt_service *service = call->service;
    NNT_TRY(nnt_request_check_name("model", request->model, err));
    NNT_TRY(check_room(call, err));
    trainer *self = nnt_region_alloc(&call->region, 1, sizeof *self);
    if (!self)
        return nnt_fail_memory(err);
    *self = (trainer){.id = call->request->id, .opening = call, .revision.model = request->model};
    NNT_TRY(nnt_request_choose_seed(request->has_seed, request->seed, &self->seed, err));
    NNT_TRY(nnt_request_choose_threads(call, request->has_threads, request->threads, &self->threads,
                                       err));
    self->job =
        nnt_job_new(service, call->user, &ops, self, "trainer of model \"%s\"", request->model);
    if (!self->job)
        return nnt_fail_memory(err);

    self->next = service->trainers;
    service->trainers = self;
    call->context = self;
    call->abandoned = on_abandoned;
    nnt_job_start(self->job, request->budget_bytes);
    return 0;
}

void nnt_start_trainer_open(nnt_call *call)
{
    nnt_error err;
    if (open_trainer(call, &err) < 0)
        nnt_call_fail(call, &err);
}

static int find(const nnt_call *call, uint64_t id, trainer **out, nnt_error *err)
{
    NNT_TRY(nnt_request_check_id("trainer", id, err));
    for (trainer *each = call->service->trainers; each; each = each->next) {
        if (each->opening->connection == call->connection && each->id == id && each->ready &&
            !each->closing) {
            *out = each;
            return 0;
        }
    }
    return nnt_fail(err, -ENOENT, "this connection has no trainer %" PRIu64, id);
}

static int pass_on(nnt_call *call, nnt_error *err)
{
    Nnt__Pb__TrainerCall *request = call->request->trainer_call;
    trainer *self;
    NNT_TRY(find(call, request->trainer, &self, err));
    if (!self->job)
        return nnt_fail(err, nnt_negative(self->failure.code), "%s", self->failure.message);
    if (self->call)
        return nnt_fail(err, -EBUSY, "the trainer has not yet answered its last call");
    self->call = call;
    self->revision.becomes_current =
        request->body_case == NNT__PB__TRAINER_CALL__BODY_COMMIT && request->commit->current;
    Nnt__Pb__ToRunner message = NNT__PB__TO_RUNNER__INIT;
    message.body_case = NNT__PB__TO_RUNNER__BODY_TRAINER_CALL;
    message.trainer_call = request;
    nnt_job_send_shared(self->job, &message, call->shared_fd);
    return 0;
}

void nnt_start_trainer_call(nnt_call *call)
{
    nnt_error err;
    if (pass_on(call, &err) < 0)
        nnt_call_fail(call, &err);
}

void nnt_start_trainer_close(nnt_call *call)
{
    trainer *self;
    nnt_error err;
    if (find(call, call->request->trainer_close->id, &self, &err) < 0) {
        nnt_call_fail(call, &err);
        return;
    }
    self->closing = call;
    end(self);
}

/* Supervises a runner. A job first comes to its outcome, whether by the runner's word, its death
 * or our decision. Then it waits until the process, the channel and the store thread have all let
 * go of it, and only then tells its owner.
 *
 * A runner that cannot have the memory that it needs, for now, is replaced by another later. It
 * has done no work by then, so the owner does not notice. */
#include "daemon/job.h"

#include <assert.h>
#include <string.h>

#include "base/io.h"
#include "base/log.h"
#include "daemon/allowance.h"
#include "daemon/bounds.h"
#include "daemon/channel.h"
#include "daemon/job_transfer.h"
#include "daemon/process.h"

struct nnt_job {
    nnt_service *service;
    const nnt_job_ops *ops;
    void *owner;
    char title[NNT_STORE_MAX_NAME_BYTES + 64];

    nnt_job_spec spec;
    nnt_job_transfer transfer;
    nnt_reservation memory;
    nnt_process *process;
    nnt_channel *channel;
    bool prepared;
    bool paused;
    bool replacing; /* Its runner is making way for another. */
    char exit_text[128];

    uv_timer_t timer;
    const nnt_error *deadline_reason;

    nnt_task task;
    bool storing;
    void (*after_storing)(nnt_job *job);
    nnt_task_work_fn *owner_work;
    void (*owner_next)(void *owner);

    bool ending;
    bool released;
    Nnt__Pb__FromRunner *done; /* The outcome is this, or `failure` if its code is set. */
    nnt_error failure;
};

static void init(nnt_job *job, nnt_service *service, uid_t user, const nnt_job_ops *ops,
                 void *owner)
{
    *job = (nnt_job){
        .service = service,
        .ops = ops,
        .owner = owner,
        .spec = {.message = NNT__PB__JOB__INIT, .user = user},
        .transfer = {.spec = &job->spec, .ops = ops, .owner = owner, .frozen_fd = -1},
    };
    NNT_PB_SET(&job->spec.message, kind, ops->kind);
}

nnt_job *nnt_job_new(nnt_service *service, uid_t user, const nnt_job_ops *ops, void *owner,
                     const char *format, ...)
{
    nnt_job *job = nnt_malloc(sizeof *job);
    if (!job)
        return NULL;
    init(job, service, user, ops, owner);
    va_list args;
    va_start(args, format);
    vsnprintf(job->title, sizeof job->title, format, args);
    va_end(args);
    return job;
}

void nnt_job_free(nnt_job *job)
{
    if (!job)
        return;
    nnt_message_free(job->done);
    free(job);
}

/* Ending. */

static void tell_owner(nnt_job *job)
{
    if (!job->failure.code) {
        job->ops->ended(job->owner, job->done->done, NULL);
        return;
    }
    if (job->prepared && job->failure.code != -ECANCELED)
        nnt_log(NNT_LOG_WARNING, "%s: %s", job->title, job->failure.message);
    job->ops->ended(job->owner, NULL, &job->failure);
}

static void on_timer_closed(uv_handle_t *handle)
{
    nnt_job *job = handle->data;
    nnt_service *service = job->service;
    nnt_allowance_remove(service, &job->memory);
    tell_owner(job);
    nnt_allowance_review(service);
}

static int release(void *context, nnt_store *store, nnt_error *err)
{
    nnt_job *job = context;
    int rc = job->done ? nnt_job_transfer_conclude(&job->transfer, store, job->done->done, err) : 0;
    nnt_job_transfer_clear(&job->transfer, store);
    nnt_job_spec_clear(&job->spec, store);
    return rc;
}

static void on_released(void *context, const nnt_error *failure)
{
    nnt_job *job = context;
    if (failure)
        job->failure = *failure;
    uv_close((uv_handle_t *)&job->timer, on_timer_closed);
}

static void release_if_unused(nnt_job *job)
{
    if (!job->ending || job->released || job->process || job->channel || job->storing)
        return;
    job->released = true;
    if (!job->done && !job->failure.code)
        nnt_error_set(&job->failure, -EIO, "the runner %s", job->exit_text);
    uv_timer_stop(&job->timer);
    nnt_store_thread_submit_for(job->service->store, job->spec.user, &job->task, release,
                                on_released, job);
}

static void on_slow_exit(uv_timer_t *timer)
{
    nnt_job *job = timer->data;
    if (job->process)
        nnt_process_kill(job->process);
}

/* With neither `failure` nor Done, the way in which the process ends will be the failure. */
static void begin_ending(nnt_job *job, const nnt_error *failure)
{
    if (job->ending)
        return;
    job->ending = true;
    if (failure)
        job->failure = *failure;
    if (job->channel)
        nnt_channel_close(job->channel);
    uv_timer_start(&job->timer, on_slow_exit, NNT_EXIT_GRACE_MS, 0);
    release_if_unused(job);
}

void nnt_job_abort(nnt_job *job, const nnt_error *why)
{
    if (job->process && !job->ending)
        nnt_process_kill(job->process);
    begin_ending(job, why);
}

void nnt_job_dismiss(nnt_job *job)
{
    static const nnt_error dismissed = {-ECANCELED, "the runner was dismissed"};
    begin_ending(job, &dismissed);
}

bool nnt_job_is_ending(const nnt_job *job)
{
    return job->ending;
}

static void on_deadline(uv_timer_t *timer)
{
    nnt_job *job = timer->data;
    nnt_job_abort(job, job->deadline_reason);
}

void nnt_job_set_deadline(nnt_job *job, uint64_t delay_ms, const nnt_error *why)
{
    if (job->ending)
        return;
    job->deadline_reason = why;
    uv_timer_start(&job->timer, on_deadline, delay_ms, 0);
}

void nnt_job_clear_deadline(nnt_job *job)
{
    if (!job->ending)
        uv_timer_stop(&job->timer);
}

static void move_on_if_runner_gone(nnt_job *job)
{
    if (job->replacing && !job->ending && !job->process && !job->channel) {
        job->replacing = false;
        nnt_allowance_ask_again(job->service, &job->memory);
    }
    release_if_unused(job);
}

static void on_exited(void *owner, const char *how)
{
    nnt_job *job = owner;
    job->process = NULL;
    job->service->n_runners--;
    snprintf(job->exit_text, sizeof job->exit_text, "%s", how);
    move_on_if_runner_gone(job);
}

static void on_closed(void *owner)
{
    nnt_job *job = owner;
    job->channel = NULL;
    if (!job->replacing)
        begin_ending(job, NULL);
    move_on_if_runner_gone(job);
}

/* Working. */

void nnt_job_send_shared(nnt_job *job, const Nnt__Pb__ToRunner *message, int shared_fd)
{
    nnt_error err;
    if (!job->ending && nnt_channel_send_shared(job->channel, &message->base, shared_fd, &err) < 0)
        nnt_job_abort(job, &err);
}

void nnt_job_send(nnt_job *job, const Nnt__Pb__ToRunner *message)
{
    nnt_job_send_shared(job, message, -1);
}

static void send_empty(nnt_job *job, Nnt__Pb__ToRunner__BodyCase body, int shared_fd)
{
    Nnt__Pb__Empty empty = NNT__PB__EMPTY__INIT;
    Nnt__Pb__ToRunner message = NNT__PB__TO_RUNNER__INIT;
    message.body_case = body;
    message.stop = &empty; /* The empty bodies share this member of the union. */
    nnt_job_send_shared(job, &message, shared_fd);
}

void nnt_job_send_control(nnt_job *job, Nnt__Pb__ToRunner__BodyCase body)
{
    send_empty(job, body, -1);
}

static void regulate_reading(nnt_job *job)
{
    if (job->channel)
        nnt_channel_set_paused(job->channel, job->paused || job->storing);
}

void nnt_job_set_paused(nnt_job *job, bool paused)
{
    job->paused = paused;
    regulate_reading(job);
}

static void on_stored(void *context, const nnt_error *failure)
{
    nnt_job *job = context;
    job->storing = false;
    if (failure)
        nnt_job_abort(job, failure);
    else
        job->after_storing(job);
    regulate_reading(job);
    release_if_unused(job);
}

static void store_then(nnt_job *job, nnt_task_work_fn *work, void (*next)(nnt_job *job))
{
    assert(!job->storing);
    job->storing = true;
    job->after_storing = next;
    regulate_reading(job);
    nnt_store_thread_submit_for(job->service->store, job->spec.user, &job->task, work, on_stored,
                                job);
}

static int do_owner_work(void *context, nnt_store *store, nnt_error *err)
{
    nnt_job *job = context;
    return job->owner_work(job->owner, store, err);
}

static void after_owner_work(nnt_job *job)
{
    job->owner_next(job->owner);
}

void nnt_job_store(nnt_job *job, nnt_task_work_fn *work, void (*next)(void *owner))
{
    job->owner_work = work;
    job->owner_next = next;
    store_then(job, do_owner_work, after_owner_work);
}

static int do_transfer(void *context, nnt_store *store, nnt_error *err)
{
    nnt_job *job = context;
    return nnt_job_transfer_serve(&job->transfer, store, err);
}

static void after_transfer(nnt_job *job)
{
    nnt_job_transfer *transfer = &job->transfer;
    NNT_AUTO_MESSAGE Nnt__Pb__FromRunner *request = NNT_MOVE(transfer->request);
    if (transfer->chunk.data) {
        Nnt__Pb__ToRunner answer = NNT__PB__TO_RUNNER__INIT;
        answer.body_case = NNT__PB__TO_RUNNER__BODY_CHUNK;
        answer.chunk = transfer->chunk;
        nnt_job_send(job, &answer);
        free(NNT_MOVE(transfer->chunk.data));
    } else if (request->body_case == NNT__PB__FROM_RUNNER__BODY_FROZEN_FILE) {
        send_empty(job, NNT__PB__TO_RUNNER__BODY_FROZEN_FILE, transfer->frozen_fd);
        nnt_close(&transfer->frozen_fd);
    } else if (request->body_case == NNT__PB__FROM_RUNNER__BODY_COMMIT) {
        nnt_job_send_control(job, NNT__PB__TO_RUNNER__BODY_COMMITTED);
        if (job->ops->committed)
            job->ops->committed(job->owner, job->spec.checkpoint, request->commit->requested);
    }
}

static void take_needs(nnt_job *job, const Nnt__Pb__Needs *needs)
{
    nnt_error err;
    int rc = nnt_allowance_settle(job->service, &job->memory, needs, &err);
    if (rc == 0) {
        nnt_region_clear(&job->spec.region);
    } else if (rc == -EAGAIN) {
        job->replacing = true;
        if (job->process)
            nnt_process_kill(job->process);
        nnt_channel_close(job->channel);
    } else {
        nnt_job_abort(job, &err);
    }
}

void nnt_job_set_idle(nnt_job *job, bool idle)
{
    nnt_allowance_set_idle(job->service, &job->memory, idle);
}

bool nnt_job_is_starved(const nnt_job *job)
{
    return job->memory.is_starved;
}

uint64_t nnt_job_least_bytes(const nnt_job *job)
{
    /* A resumed runner keeps its split of the batch, which one with a new budget need not. */
    return job->prepared && !job->spec.message.resume ? job->memory.claim.least_bytes : 0;
}

static void on_received(void *owner, void *received, size_t size_bytes)
{
    (void)size_bytes;
    nnt_job *job = owner;
    NNT_AUTO_MESSAGE Nnt__Pb__FromRunner *message = received;
    nnt_error err;
    if (nnt_job_transfer_handles(message)) {
        job->transfer.request = NNT_MOVE(message);
        store_then(job, do_transfer, after_transfer);
    } else if (message->body_case == NNT__PB__FROM_RUNNER__BODY_NEEDS) {
        take_needs(job, message->needs);
    } else if (message->body_case == NNT__PB__FROM_RUNNER__BODY_DONE) {
        job->done = NNT_MOVE(message);
        begin_ending(job, NULL);
    } else if (message->body_case == NNT__PB__FROM_RUNNER__BODY_FAILED) {
        err = nnt_error_from_pb(message->failed);
        begin_ending(job, &err);
    } else if (job->ops->received && job->ops->received(job->owner, message, &err) < 0) {
        nnt_job_abort(job, &err);
    }
}

static void on_garbled(void *owner, const nnt_error *why)
{
    /* A frame that was cut short means that the runner died, and how it died says more. */
    if (why->code == -ECONNRESET)
        return;
    nnt_error failure = *why;
    nnt_error_prefix(&failure, "from the runner");
    nnt_job_abort(owner, &failure);
}

/* Starting. */

static int spawn_runner(nnt_job *job, nnt_error *err)
{
    static const nnt_channel_events events = {on_received, on_garbled, NULL, on_closed};
    uv_loop_t *loop = &job->service->loop;
    int fd;
    NNT_TRY(nnt_process_spawn(loop, job->spec.files, job->spec.n_files, on_exited, job,
                              &job->process, &fd, err));
    job->service->n_runners++;
    NNT_TRY(nnt_channel_open(loop, fd, &nnt__pb__from_runner__descriptor, &events, job,
                             &job->channel, err));

    Nnt__Pb__ToRunner message = NNT__PB__TO_RUNNER__INIT;
    message.body_case = NNT__PB__TO_RUNNER__BODY_JOB;
    message.job = &job->spec.message;
    message.job->plugin_dir = job->service->config->plugin_dir;
    message.job->swap_dir = job->service->swap_dir;
    NNT_PB_SET(message.job, budget_bytes, job->memory.claim.budget_bytes);
    NNT_PB_SET(message.job, allowed_bytes, job->memory.claim.offer_bytes);
    NNT_PB_SET(message.job, allowance_bytes, job->service->config->memory_bytes);
    if (job->service->config->user_disk_bytes)
        NNT_PB_SET(message.job, disk_left_bytes,
                   nnt_allowance_swap_left(job->service, job->memory.claim.user));
    return nnt_channel_send(job->channel, &message.base, err);
}

static void spawn_if_ready(void *owner)
{
    nnt_job *job = owner;
    nnt_error err;
    bool has_offer = job->memory.claim.state != NNT_CLAIM_WAITING;
    if (job->prepared && has_offer && !job->ending && spawn_runner(job, &err) < 0)
        nnt_job_abort(job, &err);
}

static void after_preparing(nnt_job *job)
{
    job->prepared = true;
    spawn_if_ready(job);
}

static void on_starved(void *owner, const nnt_error *why)
{
    nnt_job *job = owner;
    nnt_log(NNT_LOG_INFO, "%s: %s", job->title, why->message);
    if (job->ops->starved && !job->ending)
        job->ops->starved(job->owner, why);
}

static void on_evicted(void *owner)
{
    nnt_job *job = owner;
    job->ops->evicted(job->owner);
}

static nnt_claim_kind kind_of_claim(const nnt_job_ops *ops)
{
    if (ops->background)
        return NNT_CLAIM_BACKGROUND;
    switch (ops->kind) {
    case NNT__PB__JOB__KIND__SERVE:
        return NNT_CLAIM_INFERENCE;
    case NNT__PB__JOB__KIND__TRAIN:
    case NNT__PB__JOB__KIND__STEP:
        return NNT_CLAIM_RUN;
    case NNT__PB__JOB__KIND__PLAN:
        return NNT_CLAIM_PLAN;
    default:
        return NNT_CLAIM_SHORT;
    }
}

static int prepare(void *context, nnt_store *store, nnt_error *err)
{
    nnt_job *job = context;
    return job->ops->prepare(job->owner, store, &job->spec, err);
}

static void start(nnt_job *job, uint64_t budget_bytes, bool first)
{
    uv_timer_init(&job->service->loop, &job->timer);
    job->timer.data = job;
    store_then(job, prepare, after_preparing);
    job->memory = (nnt_reservation){
        .claim.kind = kind_of_claim(job->ops),
        .claim.user = job->spec.user,
        .claim.can_yield = (job->ops->kind == NNT__PB__JOB__KIND__TRAIN || job->ops->background) &&
                           job->ops->evicted,
        .claim.budget_bytes = budget_bytes,
        .owner = job,
        .offered = spawn_if_ready,
        .starved = on_starved,
        .evicted = on_evicted,
    };
    nnt_allowance_add(job->service, &job->memory, first);
    nnt_allowance_review(job->service);
}

void nnt_job_start(nnt_job *job, uint64_t budget_bytes)
{
    start(job, budget_bytes, false);
}

void nnt_job_restart(nnt_job *job, uint64_t budget_bytes)
{
    char title[sizeof job->title];
    memcpy(title, job->title, sizeof title);
    nnt_message_free(job->done);
    init(job, job->service, job->spec.user, job->ops, job->owner);
    memcpy(job->title, title, sizeof title);
    start(job, budget_bytes, true);
}

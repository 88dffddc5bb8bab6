/* Starts a job's runner once the job is prepared and has its memory.
 *
 * A runner that cannot have the memory that it needs, for now, is replaced by another later. It
 * has done no work by then, so the owner does not notice. */
#include "daemon/job.h"

#include <string.h>

#include "base/log.h"
#include "daemon/job_state.h"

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

static int spawn_runner(nnt_job *job, nnt_error *err)
{
    static const nnt_channel_events events = {nnt_job_on_received, nnt_job_on_garbled, NULL,
                                              nnt_job_on_closed};
    uv_loop_t *loop = &job->service->loop;
    int fd;
    NNT_TRY(nnt_process_spawn(loop, job->spec.files, job->spec.n_files, nnt_job_on_exited, job,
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
    nnt_job_store_then(job, prepare, after_preparing);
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

/* Ends a job. It first comes to its outcome, whether by the runner's word, its death or our
 * decision. Then it waits until the process, the channel and the store thread have all let go of
 * it, and only then tells its owner. */
#include "base/log.h"
#include "daemon/bounds.h"
#include "daemon/job_state.h"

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

void nnt_job_release_if_unused(nnt_job *job)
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
void nnt_job_begin_ending(nnt_job *job, const nnt_error *failure)
{
    if (job->ending)
        return;
    job->ending = true;
    if (failure)
        job->failure = *failure;
    if (job->channel)
        nnt_channel_close(job->channel);
    uv_timer_start(&job->timer, on_slow_exit, NNT_EXIT_GRACE_MS, 0);
    nnt_job_release_if_unused(job);
}

void nnt_job_abort(nnt_job *job, const nnt_error *why)
{
    if (job->process && !job->ending)
        nnt_process_kill(job->process);
    nnt_job_begin_ending(job, why);
}

void nnt_job_dismiss(nnt_job *job)
{
    static const nnt_error dismissed = {-ECANCELED, "the runner was dismissed"};
    nnt_job_begin_ending(job, &dismissed);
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
    nnt_job_release_if_unused(job);
}

void nnt_job_on_exited(void *owner, const char *how)
{
    nnt_job *job = owner;
    job->process = NULL;
    job->service->n_runners--;
    snprintf(job->exit_text, sizeof job->exit_text, "%s", how);
    move_on_if_runner_gone(job);
}

void nnt_job_on_closed(void *owner)
{
    nnt_job *job = owner;
    job->channel = NULL;
    if (!job->replacing)
        nnt_job_begin_ending(job, NULL);
    move_on_if_runner_gone(job);
}

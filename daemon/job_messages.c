/* A job's conversation with its runner, one message at a time. */
#include <assert.h>

#include "base/io.h"
#include "daemon/job_state.h"

void nnt_job_send_shared(nnt_job *job, const Nnt__Pb__ToRunner *message, int shared_fd)
{
    nnt_error err;
    if (!job->ending && nnt_channel_send_shared(job->channel, &message->base, shared_fd, &err) < 0)
        nnt_job_abort(job, &err);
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
    nnt_job_release_if_unused(job);
}

void nnt_job_store_then(nnt_job *job, nnt_task_work_fn *work, void (*next)(nnt_job *job))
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
    nnt_job_store_then(job, do_owner_work, after_owner_work);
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
        nnt_job_send_shared(job, &answer, -1);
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

void nnt_job_on_received(void *owner, void *received, size_t size_bytes)
{
    (void)size_bytes;
    nnt_job *job = owner;
    NNT_AUTO_MESSAGE Nnt__Pb__FromRunner *message = received;
    nnt_error err;
    if (nnt_job_transfer_handles(message)) {
        job->transfer.request = NNT_MOVE(message);
        nnt_job_store_then(job, do_transfer, after_transfer);
    } else if (message->body_case == NNT__PB__FROM_RUNNER__BODY_NEEDS) {
        take_needs(job, message->needs);
    } else if (message->body_case == NNT__PB__FROM_RUNNER__BODY_DONE) {
        job->done = NNT_MOVE(message);
        nnt_job_begin_ending(job, NULL);
    } else if (message->body_case == NNT__PB__FROM_RUNNER__BODY_FAILED) {
        err = nnt_error_from_pb(message->failed);
        nnt_job_begin_ending(job, &err);
    } else if (job->ops->received && job->ops->received(job->owner, message, &err) < 0) {
        nnt_job_abort(job, &err);
    }
}

void nnt_job_on_garbled(void *owner, const nnt_error *why)
{
    /* A frame that was cut short means that the runner died, and how it died says more. */
    if (why->code == -ECONNRESET)
        return;
    nnt_error failure = *why;
    nnt_error_prefix(&failure, "from the runner");
    nnt_job_abort(owner, &failure);
}

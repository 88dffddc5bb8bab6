/* What the files of a job's supervisor share. Its owner sees only job.h. */
#pragma once

#include "daemon/allowance.h"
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

/* job_messages.c */

/* Does `work` on the store thread and then `next`, reading no message meanwhile. */
void nnt_job_store_then(nnt_job *job, nnt_task_work_fn *work, void (*next)(nnt_job *job));

void nnt_job_on_received(void *owner, void *received, size_t size_bytes);
void nnt_job_on_garbled(void *owner, const nnt_error *why);

/* job_end.c */

void nnt_job_begin_ending(nnt_job *job, const nnt_error *failure);

/* Call it whenever the process, the channel or the store thread lets go of the job. */
void nnt_job_release_if_unused(nnt_job *job);

void nnt_job_on_exited(void *owner, const char *how);
void nnt_job_on_closed(void *owner);

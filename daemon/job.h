/* The supervisor of one job. It finds memory for a runner and starts it, serves its reads and
 * writes of checkpoints, and passes its other messages to the job's owner. Messages are handled
 * strictly one at a time: none is read while the job has work on the store thread. */
#pragma once

#include "daemon/job_spec.h"
#include "daemon/service.h"

typedef struct nnt_job nnt_job;

/* A checkpoint that a runner has sent whole. */
typedef struct {
    nnt_checkpoint_writer *writer;
    uint64_t step;
    nnt_blob state;
    bool requested;
} nnt_job_checkpoint;

/* Those that take a store run on the store thread. Only `starved` and `evicted` may be called from
 * within a function below, and all but `prepare` and `ended` may be NULL. */
typedef struct {
    Nnt__Pb__Job__Kind kind;
    int (*prepare)(void *owner, nnt_store *store, nnt_job_spec *spec, nnt_error *err);

    /* It has to wait for memory, perhaps for long. That has been logged. */
    void (*starved)(void *owner, const nnt_error *why);

    /* The memory of a job that was set idle is needed, and the job must be dismissed. Or that of a
     * run is, which must make a checkpoint and stop. */
    void (*evicted)(void *owner);

    /* Ready, Report, Answer or output. A failure ends the job. */
    int (*received)(void *owner, const Nnt__Pb__FromRunner *message, nnt_error *err);

    /* Stores a checkpoint. Without this function, the checkpoint is held for `conclude`. */
    int (*commit)(void *owner, nnt_store *store, const nnt_job_checkpoint *checkpoint, uint64_t *id,
                  nnt_error *err);
    void (*committed)(void *owner, uint64_t id, bool requested);

    /* Stores the result of a job that is done. `held` may be NULL. */
    int (*conclude)(void *owner, nnt_store *store, const Nnt__Pb__Done *done,
                    const nnt_job_checkpoint *held, nnt_error *err);

    /* The runner has gone. Exactly one of the two is NULL, and the other lasts as long as the job,
     * which may now be freed. A runner's failure has been logged. */
    void (*ended)(void *owner, const Nnt__Pb__Done *done, const nnt_error *failure);

    bool background; /* Its claim on memory comes last. */
} nnt_job_ops;

/* The format gives the job's name in the log. Returns NULL if memory ran out. */
nnt_job *nnt_job_new(nnt_service *service, uid_t user, const nnt_job_ops *ops, void *owner,
                     const char *format, ...) NNT_PRINTF(5, 6);

/* For a job that has ended, or was never started. */
void nnt_job_free(nnt_job *job);

/* A budget of 0 is none. From here on, `ended` is sure to follow. The functions below are for a job
 * that has started, and do nothing once it is ending. */
void nnt_job_start(nnt_job *job, uint64_t budget_bytes);

/* From within `ended`: starts it afresh, with the first call on the memory that it had. */
void nnt_job_restart(nnt_job *job, uint64_t budget_bytes);

/* For a job that has said Ready. A message that cannot be sent fails the job. */
void nnt_job_send_control(nnt_job *job, Nnt__Pb__ToRunner__BodyCase body);

/* The same with a call's `shared_fd`, which is borrowed and may be -1, for a runner that has
 * answered its last request. */
void nnt_job_send_shared(nnt_job *job, const Nnt__Pb__ToRunner *message, int shared_fd);

/* Makes the runner wait until its output is wanted again. */
void nnt_job_set_paused(nnt_job *job, bool paused);

/* From within `received`: does some work on the store thread, and then `next`, before another
 * message is read. Both get the owner. Its failure fails the job instead. */
void nnt_job_store(nnt_job *job, nnt_task_work_fn *work, void (*next)(void *owner));

/* Aborts the job with `why`, which must last, after a delay. It replaces an earlier deadline. */
void nnt_job_set_deadline(nnt_job *job, uint64_t delay_ms, const nnt_error *why);
void nnt_job_clear_deadline(nnt_job *job);

/* Kills the runner. The code -ECANCELED marks an end that is nobody's fault, and is not logged. */
void nnt_job_abort(nnt_job *job, const nnt_error *why);

/* Closes the channel, at which an idle SERVE runner exits. The job ends with -ECANCELED. */
void nnt_job_dismiss(nnt_job *job);

bool nnt_job_is_ending(const nnt_job *job);

/* For a SERVE job that has said Ready, between requests. */
void nnt_job_set_idle(nnt_job *job, bool idle);

bool nnt_job_is_starved(const nnt_job *job);

/* The least budget that would do, or 0 while that is unknown. */
uint64_t nnt_job_least_bytes(const nnt_job *job);

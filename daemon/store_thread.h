/* The one thread that touches storage, so that the loop never waits for a disk. Users take
 * turns on it. One user's tasks run, and are reported back, strictly in the order in which they
 * were submitted. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

#include "base/error.h"
#include "storage/store.h"

typedef struct nnt_store_thread nnt_store_thread;

/* Runs on the store thread. The loop must leave alone what it uses until it is done. */
typedef int nnt_task_work_fn(void *context, nnt_store *store, nnt_error *err);

/* Runs on the loop. `failure` is NULL after success. It may free the task or submit it again. */
typedef void nnt_task_done_fn(void *context, const nnt_error *failure);

/* Embedded in its owner, so that submitting cannot fail. The fields are private. */
typedef struct nnt_task {
    TAILQ_ENTRY(nnt_task) link;
    bool has_user;
    uid_t user;
    uint64_t round;
    nnt_task_work_fn *work;
    nnt_task_done_fn *done;
    void *context;
    nnt_error err;
} nnt_task;

/* The store is borrowed, and is the thread's alone until it has been stopped. */
int nnt_store_thread_start(uv_loop_t *loop, nnt_store *store, nnt_store_thread **out,
                           nnt_error *err);

/* The loop stays alive while a task is outstanding. */
void nnt_store_thread_submit_for(nnt_store_thread *thread, uid_t user, nnt_task *task,
                                 nnt_task_work_fn *work, nnt_task_done_fn *done, void *context);

/* For a task that is no one user's. It keeps its order with every other task. */
void nnt_store_thread_submit(nnt_store_thread *thread, nnt_task *task, nnt_task_work_fn *work,
                             nnt_task_done_fn *done, void *context);

/* Ends a thread that has no tasks left. The loop's next turn frees it. Accepts NULL. */
void nnt_store_thread_stop(nnt_store_thread *thread);

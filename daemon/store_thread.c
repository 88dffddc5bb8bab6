/* Passes tasks from the loop to the store thread and back. */
#include "daemon/store_thread.h"

#include <pthread.h>
#include <stdbool.h>

#include "base/alloc.h"

TAILQ_HEAD(task_list, nnt_task);

struct nnt_store_thread {
    nnt_store *store;
    pthread_t thread;
    uv_async_t wake_loop;
    size_t outstanding; /* The loop's own. */

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t changed;
    struct task_list waiting; /* By round. A user has one task in each. */
    uint64_t round;           /* Of the task that started last. */
    struct task_list finished;
    bool stopping;
};

static nnt_task *pop(struct task_list *list)
{
    nnt_task *task = TAILQ_FIRST(list);
    if (task)
        TAILQ_REMOVE(list, task, link);
    return task;
}

static nnt_task *wait_for_task(nnt_store_thread *thread)
{
    pthread_mutex_lock(&thread->lock);
    while (TAILQ_EMPTY(&thread->waiting) && !thread->stopping)
        pthread_cond_wait(&thread->changed, &thread->lock);
    nnt_task *task = pop(&thread->waiting);
    if (task)
        thread->round = task->round;
    pthread_mutex_unlock(&thread->lock);
    return task;
}

static void *work_until_stopped(void *argument)
{
    nnt_store_thread *thread = argument;
    for (nnt_task *task; (task = wait_for_task(thread));) {
        int rc = task->work(task->context, thread->store, &task->err);
        task->err.code = rc < 0 ? rc : 0;

        pthread_mutex_lock(&thread->lock);
        TAILQ_INSERT_TAIL(&thread->finished, task, link);
        pthread_mutex_unlock(&thread->lock);
        uv_async_send(&thread->wake_loop);
    }
    return NULL;
}

static void report_finished(uv_async_t *async)
{
    nnt_store_thread *thread = async->data;
    struct task_list finished = TAILQ_HEAD_INITIALIZER(finished);
    pthread_mutex_lock(&thread->lock);
    TAILQ_CONCAT(&finished, &thread->finished, link);
    pthread_mutex_unlock(&thread->lock);

    for (nnt_task *task; (task = pop(&finished));) {
        if (--thread->outstanding == 0)
            uv_unref((uv_handle_t *)async);
        if (task->err.code == 0) {
            task->done(task->context, NULL);
            continue;
        }
        /* A copy, since the task may be freed or used again while its failure is looked at. */
        nnt_error failure = task->err;
        task->done(task->context, &failure);
    }
}

/* The round after the last waiting task that it must follow. */
static uint64_t choose_round(nnt_store_thread *thread, const nnt_task *task)
{
    const nnt_task *ahead;
    TAILQ_FOREACH_REVERSE (ahead, &thread->waiting, task_list, link) {
        if (!task->has_user || !ahead->has_user || ahead->user == task->user)
            return ahead->round + 1;
    }
    return thread->round + 1;
}

static void insert_by_round(struct task_list *list, nnt_task *task)
{
    nnt_task *ahead = TAILQ_LAST(list, task_list);
    while (ahead && ahead->round > task->round)
        ahead = TAILQ_PREV(ahead, task_list, link);
    if (ahead)
        TAILQ_INSERT_AFTER(list, ahead, task, link);
    else
        TAILQ_INSERT_HEAD(list, task, link);
}

static void submit(nnt_store_thread *thread, nnt_task *task, nnt_task_work_fn *work,
                   nnt_task_done_fn *done, void *context)
{
    task->work = work;
    task->done = done;
    task->context = context;
    if (thread->outstanding++ == 0)
        uv_ref((uv_handle_t *)&thread->wake_loop);

    pthread_mutex_lock(&thread->lock);
    task->round = choose_round(thread, task);
    insert_by_round(&thread->waiting, task);
    pthread_mutex_unlock(&thread->lock);
    pthread_cond_signal(&thread->changed);
}

void nnt_store_thread_submit_for(nnt_store_thread *thread, uid_t user, nnt_task *task,
                                 nnt_task_work_fn *work, nnt_task_done_fn *done, void *context)
{
    task->has_user = true;
    task->user = user;
    submit(thread, task, work, done, context);
}

void nnt_store_thread_submit(nnt_store_thread *thread, nnt_task *task, nnt_task_work_fn *work,
                             nnt_task_done_fn *done, void *context)
{
    task->has_user = false;
    submit(thread, task, work, done, context);
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

int nnt_store_thread_start(uv_loop_t *loop, nnt_store *store, nnt_store_thread **out,
                           nnt_error *err)
{
    nnt_store_thread *thread = nnt_malloc(sizeof *thread);
    if (!thread)
        return nnt_fail_memory(err);
    *thread = (nnt_store_thread){
        .store = store,
        .wake_loop.data = thread,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .waiting = TAILQ_HEAD_INITIALIZER(thread->waiting),
        .finished = TAILQ_HEAD_INITIALIZER(thread->finished),
    };
    int rc = uv_async_init(loop, &thread->wake_loop, report_finished);
    if (rc < 0) {
        free(thread);
        return nnt_fail(err, rc, "cannot start the store thread: %s", uv_strerror(rc));
    }
    uv_unref((uv_handle_t *)&thread->wake_loop);

    errno = pthread_create(&thread->thread, NULL, work_until_stopped, thread);
    if (errno) {
        rc = nnt_fail_errno(err, "cannot start the store thread");
        uv_close((uv_handle_t *)&thread->wake_loop, on_closed);
        return rc;
    }
    *out = thread;
    return 0;
}

void nnt_store_thread_stop(nnt_store_thread *thread)
{
    if (!thread)
        return;
    pthread_mutex_lock(&thread->lock);
    thread->stopping = true;
    pthread_mutex_unlock(&thread->lock);
    pthread_cond_signal(&thread->changed);
    pthread_join(thread->thread, NULL);
    uv_close((uv_handle_t *)&thread->wake_loop, on_closed);
}

/* The thread pool.
 *
 * A job's tasks are dealt out in one run of consecutive numbers for each thread, so that from one
 * kernel to the next a thread tends to meet the data that is already in its cache. A thread that
 * has emptied its own share takes from the others. The job ends when its tasks have, so the caller
 * never waits for a worker that is asleep or has lost its core without claiming anything. */
#include "engine/kernels/pool.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/clock.h"
#include "engine/kernels/courtesy.h"
#include "engine/kernels/cpu.h"

enum {
    MAX_THREADS = 1024,
    STACK_BYTES = 512 * 1024,
    CACHE_LINE_BYTES = 64,
    POLLS_PER_CLOCK_READ = 128,
};

/* Long enough to bridge the serial work between two kernels of a step. */
static const double SPIN_SECONDS = 200e-6;

/* A counter whose next change can be waited for. */
typedef struct {
    _Atomic uint32_t count;
    _Atomic uint32_t sleepers;
    _Atomic uint32_t resting_at; /* While the count is this, its next change is far off. */
} event;

/* Padding keeps apart what different threads write, since the heap does not align to a line. */
typedef struct {
    /* Taking one from a positive value claims task `end` - value. Only after that may a thread read
     * `end` or the job, which cannot change until the claimed task is reported finished. */
    atomic_ptrdiff_t unclaimed;
    size_t end;
    nnt_pool *pool;
    pthread_t thread;
    nnt_courtesy courtesy;
    char padding[CACHE_LINE_BYTES];
} share;

struct nnt_pool {
    size_t threads;
    size_t workers_started;
    bool is_courteous;
    atomic_bool stopping;
    char padding_before_job[CACHE_LINE_BYTES];
    event posted;
    nnt_task_fn *run;
    void *context;
    char padding_before_progress[CACHE_LINE_BYTES];
    atomic_size_t unfinished;
    event finished;
    char padding_before_shares[CACHE_LINE_BYTES];
    share shares[];
};

static void event_signal(event *e)
{
    atomic_fetch_add(&e->count, 1);
    if (atomic_load(&e->sleepers) > 0)
        syscall(SYS_futex, &e->count, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static bool event_poll(event *e, uint32_t seen)
{
    for (int i = 0; i < POLLS_PER_CLOCK_READ; i++) {
        if (atomic_load(&e->count) != seen)
            return true;
        nnt_cpu_relax();
    }
    return false;
}

/* An idle worker should `yield`, in case it shares a core with a thread that has work. The caller
 * should not: it would hand a whole time slice to some other process in the middle of a step. */
static void event_wait(event *e, uint32_t seen, bool yield)
{
    if (event_poll(e, seen))
        return;
    double deadline = nnt_clock_seconds() + SPIN_SECONDS;
    while (atomic_load(&e->resting_at) != seen && nnt_clock_seconds() < deadline) {
        if (yield)
            sched_yield();
        if (event_poll(e, seen))
            return;
    }

    atomic_fetch_add(&e->sleepers, 1);
    while (atomic_load(&e->count) == seen)
        syscall(SYS_futex, &e->count, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
    atomic_fetch_sub(&e->sleepers, 1);
}

static size_t drain_share(nnt_pool *pool, share *from, size_t thread)
{
    size_t done = 0;
    while (atomic_load_explicit(&from->unclaimed, memory_order_relaxed) > 0) {
        ptrdiff_t left = atomic_fetch_sub_explicit(&from->unclaimed, 1, memory_order_acquire);
        if (left <= 0)
            break;
        pool->run(pool->context, from->end - (size_t)left, thread);
        done++;
    }
    return done;
}

static void begin_computing(nnt_pool *pool, size_t thread)
{
    if (pool && pool->is_courteous)
        nnt_courtesy_begin(&pool->shares[thread].courtesy);
}

static void end_computing(nnt_pool *pool, size_t thread)
{
    if (pool && pool->is_courteous)
        nnt_courtesy_end(&pool->shares[thread].courtesy);
}

static void work(nnt_pool *pool, size_t thread)
{
    size_t done = 0;
    begin_computing(pool, thread);
    for (size_t i = 0; i < pool->threads; i++)
        done += drain_share(pool, &pool->shares[(thread + i) % pool->threads], thread);
    end_computing(pool, thread);
    if (done > 0 && atomic_fetch_sub(&pool->unfinished, done) == done)
        event_signal(&pool->finished);
}

static void *worker_main(void *argument)
{
    share *own = argument;
    nnt_pool *pool = own->pool;

    nnt_cpu_flush_denormals();
    for (;;) {
        uint32_t seen = atomic_load(&pool->posted.count);
        if (atomic_load(&pool->stopping))
            return NULL;
        work(pool, (size_t)(own - pool->shares));
        event_wait(&pool->posted, seen, true);
    }
}

/* Returns a positive errno, as pthreads does. */
static int start_worker(share *own)
{
    pthread_attr_t attributes;
    int rc = pthread_attr_init(&attributes);
    if (rc != 0)
        return rc;

    /* Signals are for the thread that owns the pool. */
    sigset_t all;
    sigfillset(&all);
    rc = pthread_attr_setsigmask_np(&attributes, &all);
    if (rc == 0)
        rc = pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (rc == 0)
        rc = pthread_create(&own->thread, &attributes, worker_main, own);
    pthread_attr_destroy(&attributes);
    return rc;
}

int nnt_pool_new(size_t threads, nnt_pool **out, nnt_error *err)
{
    if (threads < 1 || threads > MAX_THREADS)
        return nnt_fail(err, -EINVAL, "cannot use %zu threads, expected 1 to %d", threads,
                        MAX_THREADS);
    NNT_AUTO(nnt_pool) pool = nnt_calloc(1, sizeof *pool + threads * sizeof(share));
    if (!pool)
        return nnt_fail_memory(err);

    pool->threads = threads;
    pool->is_courteous = nnt_courtesy_is_due();
    for (size_t i = 1; i < threads; i++) {
        pool->shares[i].pool = pool;
        int rc = start_worker(&pool->shares[i]);
        if (rc == EAGAIN)
            return nnt_fail(err, -ENOMEM,
                            "cannot start thread %zu of %zu: out of memory, or too many threads",
                            i + 1, threads);
        if (rc != 0)
            return nnt_fail(err, nnt_negative(-rc), "cannot start thread %zu of %zu: %s", i + 1,
                            threads, strerror(rc));
        pool->workers_started++;
    }
    nnt_cpu_flush_denormals();
    *out = NNT_MOVE(pool);
    return 0;
}

void nnt_pool_free(nnt_pool *pool)
{
    if (!pool)
        return;
    atomic_store(&pool->stopping, true);
    event_signal(&pool->posted);
    for (size_t i = 1; i <= pool->workers_started; i++)
        pthread_join(pool->shares[i].thread, NULL);
    for (size_t i = 0; i < pool->threads; i++)
        nnt_courtesy_clear(&pool->shares[i].courtesy);
    free(pool);
}

size_t nnt_pool_threads(const nnt_pool *pool)
{
    return pool ? pool->threads : 1;
}

void nnt_pool_rest(nnt_pool *pool)
{
    if (pool)
        atomic_store(&pool->posted.resting_at, atomic_load(&pool->posted.count));
}

static void deal(nnt_pool *pool, size_t tasks)
{
    size_t each = tasks / pool->threads;
    size_t extra = tasks % pool->threads;
    size_t end = 0;

    for (size_t i = 0; i < nnt_min(tasks, pool->threads); i++) {
        size_t count = each + (i < extra);
        end += count;
        pool->shares[i].end = end;
        atomic_store_explicit(&pool->shares[i].unclaimed, (ptrdiff_t)count, memory_order_release);
    }
}

void nnt_pool_run(nnt_pool *pool, size_t tasks, nnt_task_fn *run, void *context)
{
    /* The caller need not be the thread that made the pool. */
    if (pool)
        nnt_cpu_flush_denormals();
    if (tasks <= 1 || nnt_pool_threads(pool) == 1) {
        begin_computing(pool, 0);
        for (size_t task = 0; task < tasks; task++)
            run(context, task, 0);
        end_computing(pool, 0);
        return;
    }

    uint32_t jobs_finished = atomic_load(&pool->finished.count);
    pool->run = run;
    pool->context = context;
    atomic_store_explicit(&pool->unfinished, tasks, memory_order_relaxed);
    deal(pool, tasks);
    event_signal(&pool->posted);
    work(pool, 0);
    event_wait(&pool->finished, jobs_finished, pool->is_courteous);
}

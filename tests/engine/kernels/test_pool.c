/* The thread pool. */
#include <float.h>
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/kernels/pool.h"
#include "tests/support/test.h"

enum {
    THREADS = 3,
    MAX_TASKS = 40,
};

static nnt_pool *new_pool(size_t threads)
{
    nnt_pool *pool = NULL;
    nnt_error err = {0};
    assert_ok(nnt_pool_new(threads, &pool, &err), err);
    return pool;
}

/* Plain memory, so that the thread sanitizer checks the pool's ordering. */
typedef struct {
    int runs[MAX_TASKS];
    size_t thread[MAX_TASKS];
} tally;

static void count_run(void *context, size_t task, size_t thread)
{
    tally *t = context;
    t->runs[task]++;
    t->thread[task] = thread;
    if (task % 8 == 1)
        sched_yield();
}

static void check_jobs(nnt_pool *pool, size_t jobs)
{
    for (size_t job = 0; job < jobs; job++) {
        size_t tasks = job % MAX_TASKS;
        tally t = {0};
        nnt_pool_run(pool, tasks, count_run, &t);
        for (size_t task = 0; task < MAX_TASKS; task++) {
            assert_int_equal(t.runs[task], task < tasks);
            assert_true(t.thread[task] < nnt_pool_threads(pool));
        }
    }
}

TEST(each_task_runs_once_without_allocating)
{
    const size_t sizes[] = {1, 2, 3, 16};
    for (size_t i = 0; i < NNT_COUNT(sizes); i++) {
        NNT_AUTO(nnt_pool) pool = new_pool(sizes[i]);
        size_t allocations = nnt_allocation_count();
        assert_int_equal(nnt_pool_threads(pool), sizes[i]);
        check_jobs(pool, 120);
        assert_int_equal(nnt_allocation_count(), allocations);
    }
}

TEST(no_pool_means_the_calling_thread)
{
    assert_int_equal(nnt_pool_threads(NULL), 1);
    check_jobs(NULL, MAX_TASKS);
}

static void add_one(void *context, size_t task, size_t thread)
{
    (void)thread;
    ((int *)context)[task]++;
}

TEST(jobs_in_quick_succession_stay_apart)
{
    NNT_AUTO(nnt_pool) pool = new_pool(THREADS);
    int counts[5] = {0};
    for (int job = 1; job <= 100000; job++) {
        nnt_pool_run(pool, NNT_COUNT(counts), add_one, counts);
        for (size_t task = 0; task < NNT_COUNT(counts); task++)
            assert_int_equal(counts[task], job);
    }
}

/* No task passes the barrier until each thread holds one. */
typedef struct {
    pthread_barrier_t barrier;
    float half_of_smallest[THREADS];
    bool blocks_signals[THREADS];
} meeting;

static void meet(void *context, size_t task, size_t thread)
{
    (void)task;
    meeting *m = context;
    volatile float smallest = FLT_MIN;
    sigset_t blocked;

    pthread_barrier_wait(&m->barrier);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    m->half_of_smallest[thread] = smallest / 2;
    m->blocks_signals[thread] = sigismember(&blocked, SIGTERM);
}

static void hold_meeting(nnt_pool *pool, meeting *m)
{
    memset(m, 0, sizeof *m);
    memset(m->half_of_smallest, 0xff, sizeof m->half_of_smallest);
    assert_int_equal(pthread_barrier_init(&m->barrier, NULL, THREADS), 0);
    nnt_pool_run(pool, THREADS, meet, m);
    pthread_barrier_destroy(&m->barrier);
}

TEST(all_threads_flush_denormals_and_leave_signals_to_the_caller)
{
    NNT_AUTO(nnt_pool) pool = new_pool(THREADS);
    meeting m;
    hold_meeting(pool, &m);
    for (size_t thread = 0; thread < THREADS; thread++) {
        assert_memory_equal(&m.half_of_smallest[thread], &(float){0}, sizeof(float));
        assert_int_equal(m.blocks_signals[thread], thread > 0);
    }
}

static size_t running_threads(void)
{
    glob_t files;
    size_t running = 0;
    assert_int_equal(glob("/proc/self/task/*/stat", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char line[256];
        FILE *file = fopen(files.gl_pathv[i], "re");
        if (!file)
            continue;
        running += fgets(line, sizeof line, file) && strstr(line, ") R ");
        fclose(file);
    }
    globfree(&files);
    return running;
}

TEST(idle_workers_sleep_and_wake_for_the_next_job)
{
    NNT_AUTO(nnt_pool) pool = new_pool(THREADS);
    meeting m;
    for (int round = 0; round < 3; round++) {
        hold_meeting(pool, &m);
        for (int tries = 0; running_threads() > 1; tries++) {
            assert_true(tries < 60000);
            usleep(1000);
        }
    }
}

/* The last task is in a worker's share, and that worker may be stuck in the one before. */
static void wait_for_last(void *context, size_t task, size_t thread)
{
    (void)thread;
    if (task == 2)
        sem_wait(context);
    if (task == 3)
        sem_post(context);
}

TEST(a_stalled_thread_loses_its_other_tasks)
{
    NNT_AUTO(nnt_pool) pool = new_pool(2);
    sem_t last_done;
    assert_int_equal(sem_init(&last_done, 0, 0), 0);
    for (int job = 0; job < 20; job++)
        nnt_pool_run(pool, 4, wait_for_last, &last_done);
    assert_int_equal(sem_trywait(&last_done), -1);
    sem_destroy(&last_done);
}

TEST(an_absurd_thread_count_is_refused)
{
    nnt_pool *pool = NULL;
    nnt_error err = {0};
    assert_int_equal(nnt_pool_new(0, &pool, &err), -EINVAL);
    assert_int_equal(nnt_pool_new(SIZE_MAX, &pool, &err), -EINVAL);
    assert_contains(err.message, "expected 1 to 1024");
    assert_null(pool);
}

static void sleep_until_interrupted(void *context, size_t task, size_t thread)
{
    (void)thread;
    bool *interrupted = context;
    interrupted[task] = nanosleep(&(struct timespec){.tv_sec = 30}, NULL) < 0 && errno == EINTR;
}

static _Noreturn void run_long_tasks_at_idle_priority(void)
{
    bool interrupted[THREADS] = {false};
    nnt_pool *pool;
    if (sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) < 0 ||
        nnt_pool_new(THREADS, &pool, NULL) < 0)
        _exit(2);
    nnt_pool_run(pool, THREADS, sleep_until_interrupted, interrupted);
    nnt_pool_free(pool);
    _exit(memchr(interrupted, false, sizeof interrupted) != NULL);
}

TEST(at_idle_priority_a_long_task_is_interrupted_to_offer_its_core)
{
    pid_t child = fork();
    if (child == 0)
        run_long_tasks_at_idle_priority();
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once_without_allocating),
        cmocka_unit_test(no_pool_means_the_calling_thread),
        cmocka_unit_test(jobs_in_quick_succession_stay_apart),
        cmocka_unit_test(all_threads_flush_denormals_and_leave_signals_to_the_caller),
        cmocka_unit_test(idle_workers_sleep_and_wake_for_the_next_job),
        cmocka_unit_test(a_stalled_thread_loses_its_other_tasks),
        cmocka_unit_test(at_idle_priority_a_long_task_is_interrupted_to_offer_its_core),
        cmocka_unit_test(an_absurd_thread_count_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The order in which the store thread serves its users. */
#include "tests/support/test.h"

#include <ctype.h>
#include <semaphore.h>

#include "daemon/store_thread.h"

static sem_t started;
static sem_t released;
static char served[16];

static int hold_thread(void *context, nnt_store *store, nnt_error *err)
{
    (void)context;
    (void)store;
    (void)err;
    sem_post(&started);
    return sem_wait(&released);
}

static int do_nothing(void *context, nnt_store *store, nnt_error *err)
{
    (void)context;
    (void)store;
    (void)err;
    return 0;
}

static void note(void *name, const nnt_error *failure)
{
    assert_null(failure);
    strncat(served, name, 1);
}

/* Each character is a task: a letter is one user's, a digit another's, and anything else nobody's.
 * All are submitted while the thread is busy. */
static void assert_order(const char *submitted, const char *expected)
{
    uv_loop_t loop;
    nnt_store_thread *thread;
    nnt_task tasks[sizeof served];
    nnt_task first;
    nnt_error err;
    memset(served, 0, sizeof served);
    assert_int_equal(uv_loop_init(&loop), 0);
    assert_ok(nnt_store_thread_start(&loop, NULL, &thread, &err), err);
    nnt_store_thread_submit(thread, &first, hold_thread, note, "");
    sem_wait(&started);

    for (size_t i = 0; submitted[i]; i++) {
        char *name = (char *)&submitted[i];
        if (isalnum(*name))
            nnt_store_thread_submit_for(thread, isdigit(*name) ? 1 : 2, &tasks[i], do_nothing, note,
                                        name);
        else
            nnt_store_thread_submit(thread, &tasks[i], do_nothing, note, name);
    }
    sem_post(&released);
    uv_run(&loop, UV_RUN_DEFAULT);
    nnt_store_thread_stop(thread);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
    assert_string_equal(served, expected);
}

TEST(users_take_turns_and_each_keeps_their_own_order)
{
    assert_order("abcdef123", "a1b2c3def");
}

TEST(a_task_that_is_nobodys_keeps_its_order_with_all)
{
    assert_order("abc1-de2", "a1bc-d2e");
}

int main(void)
{
    sem_init(&started, 0, 0);
    sem_init(&released, 0, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(users_take_turns_and_each_keeps_their_own_order),
        cmocka_unit_test(a_task_that_is_nobodys_keeps_its_order_with_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

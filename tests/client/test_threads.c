/* One client under time-outs, several threads and fork(). */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/client/served.h"

enum {
    THREADS = 12, /* More than a client keeps idle connections for. */
    ROUNDS = 20,
    DESCRIPTORS = 256,
};

typedef struct {
    pthread_t thread;
    float values[INPUTS];
    nnt_tensor expected;
    uint64_t run;
    atomic_bool has_begun;
    int rc;
    nnt_error err;
} worker;

static void prepare(worker *self, size_t number)
{
    self->values[0] = (float)number;
    nnt_tensor input = sample_of(self->values);
    assert_ok(nnt_infer(nnt, "m", &input, 1, &self->expected, 1, &err), err);
}

static int infer_repeatedly(worker *self)
{
    nnt_tensor input = sample_of(self->values);
    for (int round = 0; round < ROUNDS; round++) {
        nnt_tensor output;
        NNT_TRY(nnt_infer(nnt, "m", &input, 1, &output, 1, &self->err));
        bool is_own = true;
        for (size_t i = 0; i < OUTPUTS; i++)
            is_own &= ((const float *)output.data)[i] == ((const float *)self->expected.data)[i];
        nnt_tensor_clear(&output);
        if (!is_own)
            return nnt_fail(&self->err, -EPROTO, "got the answer to another call");
    }
    return 0;
}

static void *infer_and_append(void *context)
{
    worker *self = context;
    nnt_tensor sample = sample_of(self->values);
    nnt_set_timeout(nnt, 0);
    self->rc = infer_repeatedly(self);
    if (self->rc == 0)
        self->rc = nnt_dataset_append(nnt, "d", &sample, NULL, &self->err);
    return NULL;
}

TEST(threads_that_share_a_client_each_get_their_own_answers)
{
    static worker workers[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        prepare(&workers[i], i);
        assert_int_equal(pthread_create(&workers[i].thread, NULL, infer_and_append, &workers[i]),
                         0);
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (size_t i = 0; i < THREADS; i++) {
        assert_ok(workers[i].rc, workers[i].err);
        nnt_tensor_clear(&workers[i].expected);
    }
    nnt_dataset_info *dataset;
    assert_ok(nnt_dataset_show(nnt, "d", &dataset, &err), err);
    assert_int_equal(dataset->samples, THREADS);
    nnt_free(dataset);
}

static int note_beginning(void *context, const nnt_run_info *run)
{
    (void)run;
    ((worker *)context)->has_begun = true;
    return 0;
}

static void *watch(void *context)
{
    worker *self = context;
    self->rc = nnt_run_watch(nnt, self->run, note_beginning, self, NULL, &self->err);
    return NULL;
}

/* If calls took turns, the one that ends the watch would never be made. */
TEST(one_threads_call_does_not_wait_for_anothers)
{
    static worker watcher;
    assert_ok(nnt_train(nnt, "m", NNT_OPTIONS(ENDLESS), &watcher.run, &err), err);
    assert_int_equal(pthread_create(&watcher.thread, NULL, watch, &watcher), 0);
    nnt_test_wait_until(watcher.has_begun);
    assert_ok(nnt_run_cancel(nnt, watcher.run, NULL, &err), err);
    pthread_join(watcher.thread, NULL);
    assert_ok(watcher.rc, watcher.err);
}

TEST(a_parent_and_its_child_use_a_client_at_once)
{
    worker sides[2] = {0};
    prepare(&sides[0], 0);
    prepare(&sides[1], 1);
    pid_t child = fork();
    if (child == 0)
        _exit(infer_repeatedly(&sides[1]) == 0 ? 0 : 1);
    assert_ok(infer_repeatedly(&sides[0]), sides[0].err);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    nnt_tensor_clear(&sides[0].expected);
    nnt_tensor_clear(&sides[1].expected);
}

static size_t count_descriptors(int flags)
{
    size_t count = 0;
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        count += fcntl(fd, F_GETFD) == flags;
    return count;
}

TEST(descriptors_close_on_exec_and_with_their_owner)
{
    size_t inheritable = count_descriptors(0);
    size_t private = count_descriptors(FD_CLOEXEC);
    nnt_client *client;
    nnt_loop *other;
    assert_ok(nnt_connect(server->socket, &client, &err), err);
    assert_ok(nnt_loop_new(client, &other, &err), err);
    assert_ok(nnt_run_cancel_async(other, 1, NULL, NULL, NULL, NULL, &err), err);
    assert_ok(nnt_loop_dispatch(other, &err), err);
    assert_int_equal(count_descriptors(0), inheritable);
    assert_true(count_descriptors(FD_CLOEXEC) > private);
    nnt_loop_free(other);
    nnt_disconnect(client);
    assert_int_equal(count_descriptors(FD_CLOEXEC), private);
}

TEST(a_client_is_usable_after_a_time_out)
{
    nnt_client *other;
    freeze_daemon();
    nnt_set_timeout(nnt, 10);
    assert_int_equal(nnt_model_show(nnt, "absent", NULL, &err), -ETIMEDOUT);
    assert_contains(err.message, "10 ms");
    assert_int_equal(nnt_connect_with(server->socket, NNT_OPTIONS("timeout_ms=10"), &other, &err),
                     -ETIMEDOUT);
    thaw_daemon();

    /* The late reply, which is a refusal, is not taken for this one. */
    nnt_set_timeout(nnt, 0);
    assert_ok(nnt_model_show(nnt, "m", NULL, &err), err);
}

TEST(waiting_for_a_run_times_out_although_it_makes_progress)
{
    uint64_t id = 0;
    assert_ok(nnt_train(nnt, "m", NNT_OPTIONS(ENDLESS), &id, &err), err);
    nnt_set_timeout(nnt, 300);
    assert_int_equal(nnt_run_wait(nnt, id, NULL, &err), -ETIMEDOUT);
    nnt_set_timeout(nnt, 0);
    nnt_run_info *run;
    assert_ok(nnt_run_cancel(nnt, id, &run, &err), err);
    assert_int_equal(run->state, NNT_RUN_CANCELLED);
    nnt_free(run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVED(threads_that_share_a_client_each_get_their_own_answers),
        SERVED(one_threads_call_does_not_wait_for_anothers),
        SERVED(a_parent_and_its_child_use_a_client_at_once),
        SERVED(descriptors_close_on_exec_and_with_their_owner),
        SERVED(a_client_is_usable_after_a_time_out),
        SERVED(waiting_for_a_run_times_out_although_it_makes_progress),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

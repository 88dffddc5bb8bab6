/* Calls that do not block, against a real daemon. One that did block on a frozen daemon would hang.
 */
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "base/paths.h"
#include "tests/client/served.h"

static const float ones[INPUTS] = {1, 1, 1, 1, 1, 1};

static uint64_t start_inference(outcome *record)
{
    nnt_tensor input = sample_of(ones);
    uint64_t call = 0;
    assert_ok(
        nnt_infer_async(loop, "m", NULL, &input, 1, NULL, 0, record_outcome, record, &call, &err),
        err);
    return call;
}

static void start_append(outcome *record)
{
    nnt_tensor sample = sample_of(ones);
    nnt_tensor label = {.data = ones, .dtype = NNT_FLOAT32, .shape = {1, {OUTPUTS}}};
    assert_ok(
        nnt_dataset_append_async(loop, "d", &sample, &label, record_outcome, record, NULL, &err),
        err);
}

static void assert_ended(const outcome *record, int code)
{
    assert_int_equal(record->times, 1);
    if (record->failure.code != code)
        fail_msg("expected %d, but got %d: %s", code, record->failure.code,
                 record->failure.message);
}

static uint64_t count_samples(void)
{
    nnt_dataset_info *dataset;
    assert_ok(nnt_dataset_show(nnt, "d", &dataset, &err), err);
    uint64_t samples = dataset->samples;
    nnt_free(dataset);
    return samples;
}

/* More than the daemon takes connections, and all from one buffer that is overwritten. */
TEST(many_outstanding_inferences_each_get_their_own_answer)
{
    enum {
        CALLS = 600
    };
    static nnt_tensor outputs[CALLS];
    static outcome records[CALLS];
    float values[INPUTS] = {0};
    nnt_tensor input = sample_of(values);
    for (size_t i = 0; i < CALLS; i++) {
        values[0] = (float)i;
        assert_ok(nnt_infer_async(loop, "m", NULL, &input, 1, &outputs[i], 1, record_outcome,
                                  &records[i], NULL, &err),
                  err);
    }
    assert_int_equal(nnt_loop_pending(loop), CALLS);
    dispatch_all();
    dispatch_what_is_ready();
    for (size_t i = 0; i < CALLS; i++) {
        nnt_tensor expected;
        values[0] = (float)i;
        assert_ended(&records[i], 0);
        assert_ok(nnt_infer(nnt, "m", &input, 1, &expected, 1, &err), err);
        assert_memory_equal(outputs[i].data, expected.data, OUTPUTS * sizeof(float));
        nnt_tensor_clear(&expected);
        nnt_tensor_clear(&outputs[i]);
    }
}

TEST(appended_samples_are_trained_on_and_scored)
{
    outcome appends[5] = {0};
    for (size_t i = 0; i < 5; i++)
        start_append(&appends[i]);
    for (size_t i = 0; i < 5; i++) {
        while (appends[i].times == 0)
            dispatch_once();
        assert_ended(&appends[i], 0);
    }
    assert_int_equal(count_samples(), 5);

    uint64_t id = 0;
    nnt_run_info *run;
    nnt_score *score;
    assert_ok(
        nnt_train_async(loop, "m", NNT_OPTIONS("data=d", "epochs=2"), &id, NULL, NULL, NULL, &err),
        err);
    dispatch_all();
    outcome waited = {0};
    assert_ok(nnt_run_follow_async(loop, id, NULL, &run, record_outcome, &waited, NULL, &err), err);
    dispatch_all();
    assert_ended(&waited, 0);
    assert_int_equal(run->state, NNT_RUN_DONE);
    assert_int_equal(run->n_epochs, 2);
    nnt_free(run);

    outcome scored = {0};
    outcome refused = {0};
    assert_ok(nnt_eval_async(loop, "m", NNT_OPTIONS("data=d"), &score, record_outcome, &scored,
                             NULL, &err),
              err);
    assert_ok(nnt_eval_async(loop, "absent", NULL, NULL, record_outcome, &refused, NULL, &err),
              err);
    dispatch_all();
    assert_ended(&scored, 0);
    assert_int_equal(score->samples, 5);
    nnt_free(score);
    assert_ended(&refused, -ENOENT);
    assert_contains(refused.failure.message, "absent");
}

TEST(samples_are_added_in_the_order_of_their_calls)
{
    uint64_t ids[8] = {0};
    nnt_tensor sample = sample_of(ones);
    for (size_t i = 0; i < 8; i++)
        assert_ok(nnt_dataset_append_sample_async(loop, "d", &sample, 1, NULL, 0, NULL, &ids[i],
                                                  NULL, NULL, NULL, &err),
                  err);
    nnt_tensor samples = {.data = ones, .dtype = NNT_FLOAT32, .shape = {2, {1, INPUTS}}};
    nnt_dataset_info *dataset;
    outcome record = {0};
    assert_ok(nnt_dataset_add_tensors_async(loop, "d", &samples, 1, NULL, 0,
                                            NNT_OPTIONS("append=true"), &dataset, record_outcome,
                                            &record, NULL, &err),
              err);
    dispatch_all();
    for (size_t i = 0; i < 8; i++)
        assert_int_equal(ids[i], i + 1);
    assert_ended(&record, 0);
    assert_int_equal(dataset->first_added_id, 9);
    nnt_free(dataset);
}

TEST(calls_to_a_frozen_daemon_wait_time_out_or_are_cancelled)
{
    enum {
        CALLS = 8
    };
    outcome records[CALLS] = {0};
    uint64_t calls[CALLS];
    freeze_daemon();
    for (size_t i = 0; i < CALLS; i++)
        calls[i] = start_inference(&records[i]);
    dispatch_what_is_ready();

    /* The first ones are under way, and the last ones wait for them. */
    assert_ok(nnt_loop_cancel(loop, calls[0], &err), err);
    assert_ok(nnt_loop_cancel(loop, calls[7], &err), err);
    assert_ok(nnt_loop_set_timeout(loop, calls[1], 10, &err), err);
    assert_ok(nnt_loop_set_timeout(loop, calls[6], 10, &err), err);
    while (nnt_loop_pending(loop) > 4)
        dispatch_once();
    assert_int_equal(nnt_loop_cancel(loop, calls[0], &err), -ENOENT);

    thaw_daemon();
    dispatch_all();
    const int codes[CALLS] = {-ECANCELED, -ETIMEDOUT, 0, 0, 0, 0, -ETIMEDOUT, -ECANCELED};
    for (size_t i = 0; i < CALLS; i++)
        assert_ended(&records[i], codes[i]);
}

static int freeze_while_sending(void *context, const char *source, uint64_t sent_bytes,
                                uint64_t total_bytes)
{
    (void)source;
    (void)sent_bytes;
    (void)total_bytes;
    bool *is_frozen = context;
    if (!*is_frozen)
        freeze_daemon();
    *is_frozen = true;
    return 0;
}

static bool is_frozen_midway;

static int send_a_lot(void *context, nnt_client *client, nnt_error *failure)
{
    (void)context;
    static const uint8_t pixels[2048][1024];
    nnt_tensor inputs = {.data = pixels, .dtype = NNT_UINT8, .shape = {2, {2048, 1024}}};
    nnt_set_upload_callback(client, freeze_while_sending, &is_frozen_midway);
    return nnt_dataset_add_tensors(client, "d", &inputs, 1, NULL, 0, NULL, NULL, failure);
}

TEST(a_full_socket_holds_up_only_its_call)
{
    outcome record = {0};
    assert_ok(nnt_call_async(loop, send_a_lot, record_outcome, &record, NULL, &err), err);
    while (!is_frozen_midway)
        dispatch_once();
    dispatch_what_is_ready();
    assert_int_equal(record.times, 0);
    thaw_daemon();
    dispatch_all();
    assert_ended(&record, 0);
    assert_int_equal(count_samples(), 2048);
}

TEST(a_full_backlog_does_not_block_connecting)
{
    struct sockaddr_un address;
    nnt_test_daemon_stop(server);
    unlink(server->socket);
    assert_ok(nnt_socket_address(server->socket, &address, &err), err);
    NNT_AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_true(listener >= 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(listener, 0), 0);

    outcome records[4] = {0};
    for (size_t i = 0; i < 4; i++)
        assert_ok(nnt_loop_set_timeout(loop, start_inference(&records[i]), 50, &err), err);
    dispatch_all();
    for (size_t i = 0; i < 4; i++)
        assert_ended(&records[i], -ETIMEDOUT);
    nnt_set_timeout(nnt, 10);
    assert_int_equal(nnt_status(nnt, NULL, &err), -ETIMEDOUT);
}

TEST(a_restart_fails_the_call_under_way_and_delays_the_others)
{
    int fd = nnt_loop_fd(loop);
    outcome before = {0};
    outcome first_append = {0};
    start_inference(&before);
    start_append(&first_append);
    dispatch_all();

    outcome under_way = {0};
    freeze_daemon();
    start_inference(&under_way);
    dispatch_what_is_ready();
    nnt_test_daemon_kill(server);
    dispatch_all();
    assert_ended(&under_way, -ECONNRESET);

    outcome delayed = {0};
    start_append(&delayed);
    dispatch_once();
    dispatch_once();
    assert_int_equal(delayed.times, 0);
    nnt_test_daemon_start(server);
    dispatch_all();
    assert_ended(&delayed, 0);
    assert_int_equal(count_samples(), 2);
    assert_int_equal(nnt_loop_fd(loop), fd);
}

static void replace_loop(nnt_options options)
{
    nnt_client *client;
    nnt_loop_free(loop);
    assert_ok(nnt_connect_with(server->socket, options, &client, &err), err);
    assert_ok(nnt_loop_new(client, &loop, &err), err);
    nnt_disconnect(client);
}

TEST(a_loop_takes_its_patience_from_its_client)
{
    outcome timed_out = {0};
    nnt_loop_free(loop);
    nnt_set_timeout(nnt, 10);
    assert_ok(nnt_loop_new(nnt, &loop, &err), err);
    freeze_daemon();
    start_inference(&timed_out);
    dispatch_all();
    assert_ended(&timed_out, -ETIMEDOUT);
    thaw_daemon();

    outcome refused = {0};
    replace_loop(NNT_OPTIONS("reconnect_seconds=0"));
    nnt_test_daemon_stop(server);
    start_inference(&refused);
    dispatch_all();
    assert_ended(&refused, -ECONNREFUSED);
}

static void start_another_then_free(void *context, const nnt_error *failure)
{
    assert_null(failure);
    assert_int_equal(nnt_loop_dispatch(loop, NULL), -EBUSY);
    assert_ok(nnt_status(nnt, NULL, &err), err);
    start_inference(context);
    nnt_loop_free(loop);
    assert_int_equal(nnt_run_cancel_async(loop, 1, NULL, NULL, NULL, NULL, NULL), -ECANCELED);
}

static int copy_model(void *context, nnt_client *client, nnt_error *failure)
{
    (void)context;
    return nnt_model_copy(client, "m", "twin", NULL, failure);
}

TEST(a_callback_may_start_calls_block_and_free_its_loop)
{
    outcome last = {0};
    assert_ok(nnt_call_async(loop, copy_model, start_another_then_free, &last, NULL, &err), err);
    while (last.times == 0)
        dispatch_once();
    loop = NULL;
    assert_ended(&last, -ECANCELED);
    assert_ok(nnt_model_show(nnt, "twin", NULL, &err), err);
}

TEST(bad_and_excess_calls_are_refused_at_once)
{
    outcome record = {0};
    nnt_tensor empty = sample_of(NULL);
    assert_refused(
        nnt_dataset_append_async(loop, "d", &empty, NULL, record_outcome, &record, NULL, &err), err,
        "input 0");
    int rc;
    while ((rc = nnt_call_async(loop, copy_model, record_outcome, &record, NULL, &err)) == 0)
        assert_true(nnt_loop_pending(loop) <= 4096);
    assert_int_equal(rc, -EBUSY);
    nnt_loop_free(loop);
    loop = NULL;
    assert_int_equal(record.times, 4096);
    assert_int_equal(nnt_model_show(nnt, "twin", NULL, &err), -ENOENT);
}

TEST(a_forked_child_leaves_its_parents_calls_alone)
{
    outcome record = {0};
    freeze_daemon();
    start_inference(&record);
    dispatch_what_is_ready();
    pid_t child = fork();
    if (child == 0) {
        bool is_refused = nnt_loop_dispatch(loop, NULL) == -ECHILD;
        nnt_loop_free(loop);
        _exit(is_refused && record.times == 0 ? 0 : 1);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    thaw_daemon();
    dispatch_all();
    assert_ended(&record, 0);
}

static int check_signal_mask(void *context, nnt_client *client, nnt_error *failure)
{
    int rc = nnt_status(client, NULL, failure);
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    *(bool *)context = sigismember(&mask, SIGUSR1);
    return rc;
}

TEST(a_signal_that_the_app_blocks_meanwhile_stays_blocked)
{
    bool is_blocked = false;
    freeze_daemon();
    assert_ok(nnt_call_async(loop, check_signal_mask, NULL, &is_blocked, NULL, &err), err);
    dispatch_what_is_ready();
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    thaw_daemon();
    dispatch_all();
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    assert_true(is_blocked);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVED(many_outstanding_inferences_each_get_their_own_answer),
        SERVED(appended_samples_are_trained_on_and_scored),
        SERVED(samples_are_added_in_the_order_of_their_calls),
        SERVED(calls_to_a_frozen_daemon_wait_time_out_or_are_cancelled),
        SERVED(a_full_socket_holds_up_only_its_call),
        SERVED(a_full_backlog_does_not_block_connecting),
        SERVED(a_restart_fails_the_call_under_way_and_delays_the_others),
        SERVED(a_loop_takes_its_patience_from_its_client),
        SERVED(a_callback_may_start_calls_block_and_free_its_loop),
        SERVED(bad_and_excess_calls_are_refused_at_once),
        SERVED(a_forked_child_leaves_its_parents_calls_alone),
        SERVED(a_signal_that_the_app_blocks_meanwhile_stays_blocked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

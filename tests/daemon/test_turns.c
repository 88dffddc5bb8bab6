/* Requests that verify a whole checkpoint let other clients have their turns on the store. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "tests/daemon/wire.h"

#define COPY REQUEST(MODEL_COPY, PB(ModelCopy, model_copy, .from = "m", .to = "copy"))
#define RESTORE(checkpoint)                                                                        \
    REQUEST(CHECKPOINT_RESTORE, PB(CheckpointRestore, checkpoint_restore, .model = "m",            \
                                   .has_id = true, .id = (checkpoint)))

/* Its checkpoint, number 1, takes several slices. */
static nnt_test_daemon *with_large_model(void **state)
{
    nnt_test_daemon *d = *state;
    nnt_test_write_text(d, "m.ini",
                        "[model]\nloss=mse\nbatch_size=1\n[optimizer]\ntype=sgd\n"
                        "[fc]\ntype=fully_connected\ninput_shape=1:1:1024\nunit=768\n");
    assert_int_equal(nnt_test_run(d, "nntctl", "model", "add", "m", "m.ini").status, 0);
    return d;
}

/* What is sent until it is thawed reaches the daemon in one turn of its loop, however busy the
 * machine is. */
static void freeze(const nnt_test_daemon *d)
{
    int status;
    assert_int_equal(kill(d->pid, SIGSTOP), 0);
    assert_int_equal(waitpid(d->pid, &status, WUNTRACED), d->pid);
}

static void thaw(const nnt_test_daemon *d)
{
    assert_int_equal(kill(d->pid, SIGCONT), 0);
}

static const Nnt__Pb__Reply *expect_body(int fd, Nnt__Pb__Reply__BodyCase body)
{
    const Nnt__Pb__Reply *reply = wire_receive(fd);
    assert_int_equal(reply->body_case, body);
    return reply;
}

/* Sends `question` after `change`, both behind it and from another client. The other is answered
 * first, and this gives that answer. The change's own client is left with two replies to read. */
static const Nnt__Pb__Reply *overtake(const nnt_test_daemon *d, int fd, Nnt__Pb__Request *change,
                                      Nnt__Pb__Request *question)
{
    NNT_AUTO_CLOSE int neighbour = wire_open(d);
    /* Of two sockets that are ready, the one that was ready last time is looked at first. */
    wire_status(fd);
    freeze(d);
    wire_send(fd, change);
    wire_send(fd, question);
    wire_send(neighbour, question);
    thaw(d);
    return wire_receive(neighbour);
}

TEST(a_copy_is_overtaken_only_by_other_clients)
{
    const nnt_test_daemon *d = with_large_model(state);
    NNT_AUTO_CLOSE int fd = wire_open(d);
    assert_int_equal(overtake(d, fd, COPY, REQUEST(MODEL_LIST, EMPTY))->models->n_models, 1);
    expect_body(fd, NNT__PB__REPLY__BODY_MODEL);
    assert_int_equal(expect_body(fd, NNT__PB__REPLY__BODY_MODELS)->models->n_models, 2);
}

TEST(publishing_is_overtaken_only_by_other_clients)
{
    const nnt_test_daemon *d = with_large_model(state);
    NNT_AUTO_CLOSE int fd = wire_open(d);
    Nnt__Pb__Request *publish =
        REQUEST(MODEL_PUBLISH, PB(ModelPublish, model_publish, .model = "m"));
    assert_int_equal(overtake(d, fd, publish, REQUEST(PUBLISHED_LIST, EMPTY))->models->n_models, 0);
    expect_body(fd, NNT__PB__REPLY__BODY_MODEL);
    assert_int_equal(expect_body(fd, NNT__PB__REPLY__BODY_MODELS)->models->n_models, 1);
}

TEST(restoring_is_overtaken_only_by_other_clients)
{
    nnt_test_daemon *d = with_large_model(state);
    assert_int_equal(nnt_test_run(d, "nntctl", "train", "m", "--data", "random:1").status, 0);
    NNT_AUTO_CLOSE int fd = wire_open(d);
    Nnt__Pb__Request *show = REQUEST(MODEL_SHOW, NAME("m"));
    assert_int_equal(overtake(d, fd, RESTORE(1), show)->model->checkpoint, 2);
    expect_body(fd, NNT__PB__REPLY__BODY_CHECKPOINT);
    assert_int_equal(expect_body(fd, NNT__PB__REPLY__BODY_MODEL)->model->checkpoint, 1);
}

TEST(a_copy_is_made_although_its_client_hangs_up)
{
    nnt_test_daemon *d = with_large_model(state);
    int fd = wire_open(d);
    wire_send(fd, COPY);
    close(fd);
    nnt_test_wait_until(nnt_test_run(d, "nntctl", "model", "show", "copy").status == 0);
}

TEST(a_daemon_stops_cleanly_during_a_copy)
{
    nnt_test_daemon *d = with_large_model(state);
    NNT_AUTO_CLOSE int fd = wire_open(d);
    freeze(d);
    wire_send(fd, COPY);
    assert_int_equal(kill(d->pid, SIGTERM), 0);
    thaw(d);
    int status;
    assert_int_equal(waitpid(d->pid, &status, 0), d->pid);
    d->pid = 0;
    assert_int_equal(status, 0);

    nnt_test_daemon_start(d);
    assert_int_equal(nnt_test_run(d, "nntctl", "check").status, 0);
    assert_int_equal(nnt_test_run(d, "nntctl", "model", "copy", "m", "other").status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_copy_is_overtaken_only_by_other_clients),
        DAEMON_TEST(publishing_is_overtaken_only_by_other_clients),
        DAEMON_TEST(restoring_is_overtaken_only_by_other_clients),
        DAEMON_TEST(a_copy_is_made_although_its_client_hangs_up),
        DAEMON_TEST(a_daemon_stops_cleanly_during_a_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The fixture of the suites for loops, callbacks and threads. */
#include "tests/client/served.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#define DENSE NNT_TEST_DATA "/cases/nntrainer/dense/"

enum {
    PATIENCE_MS = 120 * 1000
};

nnt_test_daemon *server;
nnt_client *nnt;
nnt_loop *loop;
nnt_error err;

int served_setup(void **state)
{
    nnt_test_daemon_setup(state);
    server = *state;
    assert_ok(nnt_connect(server->socket, &nnt, &err), err);
    assert_ok(nnt_model_add(nnt, "m", DENSE "model.ini", NNT_OPTIONS("weights=" DENSE "init.bin"),
                            NULL, &err),
              err);
    assert_ok(nnt_loop_new(nnt, &loop, &err), err);
    return 0;
}

int served_teardown(void **state)
{
    thaw_daemon();
    nnt_loop_free(loop);
    nnt_disconnect(nnt);
    return nnt_test_daemon_teardown(state);
}

void freeze_daemon(void)
{
    assert_true(server->pid > 0);
    assert_int_equal(kill(server->pid, SIGSTOP), 0);
    assert_int_equal(waitpid(server->pid, NULL, WUNTRACED), server->pid);
}

void thaw_daemon(void)
{
    if (server->pid > 0)
        assert_int_equal(kill(server->pid, SIGCONT), 0);
}

void record_outcome(void *context, const nnt_error *failure)
{
    outcome *record = context;
    record->times++;
    if (failure)
        record->failure = *failure;
}

static bool is_readable(int timeout_ms)
{
    return poll(&(struct pollfd){.fd = nnt_loop_fd(loop), .events = POLLIN}, 1, timeout_ms) > 0;
}

void dispatch_once(void)
{
    assert_true(is_readable(PATIENCE_MS));
    assert_ok(nnt_loop_dispatch(loop, &err), err);
}

void dispatch_all(void)
{
    while (nnt_loop_pending(loop) > 0)
        dispatch_once();
}

void dispatch_what_is_ready(void)
{
    assert_ok(nnt_loop_dispatch(loop, &err), err);
    while (is_readable(0))
        dispatch_once();
}

nnt_tensor sample_of(const float *values)
{
    return (nnt_tensor){.data = values, .dtype = NNT_FLOAT32, .shape = {1, {INPUTS}}};
}

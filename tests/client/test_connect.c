/* Finding and starting a daemon. No test here gets as far as the system's socket. */
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/paths.h"
#include "client/lib/launch.h"
#include "client/lib/model_networks.h"
#include "tests/client/fixture.h"

enum {
    STARTERS = 3
};

typedef struct {
    pthread_t thread;
    const char *socket_path;
    nnt_link link;
    int rc;
    nnt_error err;
} starter;

static int setup(void **state)
{
    nnt_test_daemon *scratch = nnt_test_daemon_new();
    unsetenv("NNT_SOCKET");
    setenv("XDG_STATE_HOME", nnt_test_path(scratch, "home"), 1);
    setenv("XDG_RUNTIME_DIR", nnt_test_path(scratch, "run"), 1);
    setenv("PATH", NNT_TEST_BIN, 1);
    *state = scratch;
    return 0;
}

static void assert_path(int (*get)(char **, nnt_error *), const char *expected)
{
    NNT_AUTO_FREE char *path = NULL;
    assert_int_equal(get(&path, NULL), 0);
    assert_string_equal(path, expected);
}

static void default_paths_follow_the_environment(void **state)
{
    assert_path(nnt_user_socket, nnt_test_path(*state, "home/nnt/socket"));
    unsetenv("XDG_RUNTIME_DIR");
    assert_path(nnt_user_socket, nnt_test_path(*state, "home/nnt/socket"));
    setenv("XDG_STATE_HOME", "relative", 1);
    setenv("HOME", nnt_test_path(*state, "me"), 1);
    assert_path(nnt_user_state_dir, nnt_test_path(*state, "me/.local/state/nnt"));
}

static void the_runtime_folder_serves_a_state_folder_that_is_too_deep(void **state)
{
    nnt_test_daemon *scratch = *state;
    setenv("XDG_STATE_HOME", nnt_region_format(&scratch->region, "%s/%0100d", scratch->folder, 0),
           1);
    assert_path(nnt_user_socket, nnt_test_path(scratch, "run/nnt/socket"));
}

static void a_named_socket_is_the_only_one_tried(void **state)
{
    nnt_test_daemon *server = *state;
    nnt_client *nnt;
    nnt_error err;
    setenv("NNT_SOCKET", nnt_test_path(server, "absent"), 1);
    assert_refused(nnt_connect_with(NULL, NNT_OPTIONS("start=true"), &nnt, &err), err, "absent");
    assert_int_equal(err.code, -ECONNREFUSED);
    const char *too_long = nnt_region_format(&server->region, "%s/%0200d", server->folder, 0);
    assert_refused(nnt_connect(too_long, &nnt, &err), err, "too long");

    nnt_test_daemon_start(server);
    assert_ok(nnt_connect(server->socket, &nnt, &err), err);
    nnt_disconnect(nnt);
}

static void *start(void *context)
{
    starter *self = context;
    self->rc = nnt_launch_daemon(&self->link, self->socket_path, &self->err);
    return NULL;
}

static void racing_starters_share_one_detached_daemon(void **state)
{
    const char *socket_path = nnt_test_path(*state, "home/nnt/socket");
    starter starters[STARTERS];
    for (size_t i = 0; i < STARTERS; i++) {
        starters[i] = (starter){.socket_path = socket_path, .link.fd = -1};
        assert_int_equal(pthread_create(&starters[i].thread, NULL, start, &starters[i]), 0);
    }
    for (size_t i = 0; i < STARTERS; i++) {
        pthread_join(starters[i].thread, NULL);
        assert_ok(starters[i].rc, starters[i].err);
    }
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);

    nnt_client *nnt;
    nnt_status_info *status;
    nnt_error err;
    unsetenv("XDG_RUNTIME_DIR");
    assert_ok(nnt_connect(NULL, &nnt, &err), err);
    assert_ok(nnt_status(nnt, &status, &err), err);
    assert_string_equal(status->socket_path, socket_path);
    assert_string_equal(status->state_dir, nnt_test_path(*state, "home/nnt"));
    assert_int_equal(status->connections, STARTERS + 1);

    assert_int_equal(kill((pid_t)status->pid, SIGKILL), 0);
    for (size_t i = 0; i < STARTERS; i++) {
        nnt_test_wait_until(nnt_link_is_readable(&starters[i].link, 0));
        nnt_link_close(&starters[i].link);
    }
    nnt_free(status);
    nnt_disconnect(nnt);
}

static void a_started_daemon_is_no_part_of_the_apps_service(void **state)
{
    setenv("NOTIFY_SOCKET", nnt_test_path(*state, "manager"), 1);
    const char *socket_path = nnt_test_path(*state, "home/nnt/socket");
    NNT_AUTO_LINK(link);
    nnt_error err;
    struct sockaddr_un address;
    assert_ok(nnt_socket_address(nnt_test_path(*state, "manager"), &address, &err), err);
    NNT_AUTO_CLOSE int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    assert_true(manager >= 0);
    assert_int_equal(bind(manager, (struct sockaddr *)&address, sizeof address), 0);
    assert_ok(nnt_launch_daemon(&link, socket_path, &err), err);
    unsetenv("NOTIFY_SOCKET");

    NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
    assert_ok(nnt_link_call(&link, NNT_REQUEST(STATUS, status, NNT_BODY_EMPTY), NNT_REPLY(STATUS),
                            &reply, &err),
              err);
    assert_true(reply != NULL && reply->status->pid > 0);
    assert_int_equal(kill((pid_t)reply->status->pid, SIGKILL), 0);
    nnt_test_wait_until(nnt_link_is_readable(&link, 0));
    char first;
    assert_int_equal(recv(manager, &first, 1, MSG_DONTWAIT), -1);
}

static void a_daemon_that_cannot_start_says_why(void **state)
{
    nnt_error err;
    assert_ok(nnt_make_dirs(nnt_test_path(*state, "run"), &err), err);
    const char *in_the_way = nnt_test_write_text(*state, "run/socket", "not a socket");
    NNT_AUTO_LINK(link);
    assert_refused(nnt_launch_daemon(&link, in_the_way, &err), err, "exited as it started");
    assert_contains(err.message, in_the_way);
}

#define BODY(Type, name, ...)                                                                      \
    (&(Nnt__Pb__##Type){PROTOBUF_C_MESSAGE_INIT(&nnt__pb__##name##__descriptor), __VA_ARGS__})
#define TRAIN_WITH(...) NNT_REQUEST(TRAIN, train, BODY(Train, train, __VA_ARGS__))
#define DATASET_WITH(...)                                                                          \
    NNT_REQUEST(DATASET_OPEN, dataset_open, BODY(DatasetOpen, dataset_open, __VA_ARGS__))

static void what_an_old_daemon_would_ignore_is_not_sent(void **state)
{
    Nnt__Pb__Request *requests[] = {
        TRAIN_WITH(.background = true),
        TRAIN_WITH(.guard = BODY(DataSource, data_source, .held_out = false)),
        TRAIN_WITH(.has_holdout = true),
        TRAIN_WITH(.time_limit_seconds = 1),
        TRAIN_WITH(.write_limit_bytes = 1),
        DATASET_WITH(.lend = true),
        DATASET_WITH(.caps = BODY(DatasetCaps, dataset_caps, .max_age_ms = 1)),
        NNT_REQUEST(MODEL_COPY, model_copy, BODY(ModelCopy, model_copy, .published = true)),
    };
    nnt_test_daemon *server = *state;
    nnt_test_daemon_start(server);
    NNT_AUTO_LINK(link);
    nnt_error err;
    assert_ok(nnt_link_open(&link, server->socket, &err), err);
    link.protocol = 1;
    for (size_t i = 0; i < NNT_COUNT(requests); i++)
        assert_refused(nnt_link_send(&link, requests[i], &err), err, "too old");
    assert_ok(nnt_link_send(&link, TRAIN_WITH(.has_background = true), &err), err);

    link.protocol = NNT_PROTOCOL_INSIGHT - 1;
    Nnt__Pb__Preprocessing preprocessing = NNT__PB__PREPROCESSING__INIT;
    assert_refused(nnt_link_send(&link, DATASET_WITH(.preprocessing = &preprocessing), &err), err,
                   "too old");

    link.protocol = NNT_PROTOCOL_PROFILE - 1;
    assert_refused(nnt_link_send(&link, TRAIN_WITH(.profile = true), &err), err, "too old");
    assert_ok(nnt_link_send(&link, TRAIN_WITH(.background = true), &err), err);

    link.protocol = NNT_PROTOCOL_FILES - 1;
    Nnt__Pb__Description with_file = NNT__PB__DESCRIPTION__INIT;
    with_file.carrier = "m.safetensors";
    Nnt__Pb__ModelAdd add = NNT__PB__MODEL_ADD__INIT;
    add.description = &with_file;
    assert_refused(nnt_networks_send(NULL, &link, &add, &server->region, &err), err, "too old");
}

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, setup, nnt_test_daemon_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(default_paths_follow_the_environment),
        IN_SCRATCH(the_runtime_folder_serves_a_state_folder_that_is_too_deep),
        IN_SCRATCH(a_named_socket_is_the_only_one_tried),
        IN_SCRATCH(racing_starters_share_one_detached_daemon),
        IN_SCRATCH(a_started_daemon_is_no_part_of_the_apps_service),
        IN_SCRATCH(a_daemon_that_cannot_start_says_why),
        IN_SCRATCH(what_an_old_daemon_would_ignore_is_not_sent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

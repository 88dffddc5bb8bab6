/* How nntd starts and stops: its options, its socket and its state. */
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "tests/daemon/wire.h"

#define assert_refused(daemon, expected_status, part, ...)                                         \
    do {                                                                                           \
        nnt_test_outcome outcome = nnt_test_run((daemon), "nntd", __VA_ARGS__);                    \
        assert_contains(outcome.err, (part));                                                      \
        assert_int_equal(outcome.status, (expected_status));                                       \
    } while (0)

static int connect_when_listening(const char *path)
{
    int fd;
    nnt_test_wait_until((fd = wire_try_connect(path)) >= 0);
    wire_call(fd, REQUEST(HELLO, PB(Hello, hello, .has_protocol = true, .protocol = 1)));
    return fd;
}

static void assert_serving(const nnt_test_daemon *daemon)
{
    NNT_AUTO_CLOSE int fd = wire_open(daemon);
    assert_int_equal(wire_status(fd)->pid, daemon->pid);
}

static void a_new_daemon_is_private_and_small(void **state)
{
    const nnt_test_daemon *daemon = *state;
    struct stat status;
    assert_int_equal(stat(daemon->socket, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_serving(daemon);
    assert_memory_under(daemon->pid, "VmRSS", 12);
}

static void a_second_daemon_is_refused(void **state)
{
    nnt_test_daemon *daemon = *state;
    assert_refused(daemon, 1, daemon->state_dir, "--socket", "second", "--state-dir",
                   daemon->state_dir);
    assert_int_equal(access(nnt_test_path(daemon, "second"), F_OK), -1);
    assert_refused(daemon, 1, "another daemon is listening", "--socket", daemon->socket,
                   "--state-dir", "other");
    assert_serving(daemon);
}

static void a_stale_socket_is_replaced(void **state)
{
    nnt_test_daemon *daemon = *state;
    nnt_test_daemon_kill(daemon);
    assert_int_equal(access(daemon->socket, F_OK), 0);
    nnt_test_daemon_start(daemon);
    assert_serving(daemon);
}

static void an_unusable_socket_path_is_refused(void **state)
{
    nnt_test_daemon *daemon = *state;
    nnt_test_write_text(daemon, "notes", "precious");
    assert_refused(daemon, 1, "not a socket", "--socket", "notes", "--state-dir", "other");
    assert_string_equal(nnt_test_read(daemon, "notes", NULL), "precious");
    assert_refused(daemon, 1, "No such file", "--socket", "absent/s", "--state-dir", "other");

    char long_path[120] = "";
    memset(long_path, 's', sizeof long_path - 1);
    assert_refused(daemon, 1, "107", "--socket", long_path, "--state-dir", "other");
}

static void stopping_tells_clients_and_removes_the_socket(void **state)
{
    nnt_test_daemon *daemon = *state;
    int fd = wire_open(daemon);
    wire_call(fd, REQUEST(UPLOAD_OPEN, EMPTY));
    nnt_test_daemon_stop(daemon);
    wire_expect_error(fd, ESHUTDOWN, "stopping");
    wire_expect_closed(fd);
    assert_int_equal(access(daemon->socket, F_OK), -1);
}

static void idle_exit_waits_for_the_last_client(void **state)
{
    nnt_test_daemon *daemon = *state;
    nnt_test_process process = nnt_test_spawn(
        daemon, NNT_TEST_ARGV("nntd", "--socket", "s", "--state-dir", "other", "--idle-exit", "1"));
    int fd = connect_when_listening(nnt_test_path(daemon, "s"));
    nnt_test_wait_until(wire_status(fd)->uptime_ms > 1500);
    close(fd);
    nnt_test_outcome outcome = nnt_test_finish(daemon, process);
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.err, "stopping: idle");
}

static void the_command_line_overrides_the_file(void **state)
{
    nnt_test_daemon *daemon = *state;
    nnt_test_write_text(daemon, "nntd.ini",
                        "# Mine.\nsocket = s\n  state-dir = mine\nthreads = 7\n");
    nnt_test_process process =
        nnt_test_spawn(daemon, NNT_TEST_ARGV("nntd", "--threads", "3", "--config", "nntd.ini"));
    NNT_AUTO_CLOSE int fd = connect_when_listening(nnt_test_path(daemon, "s"));
    assert_int_equal(wire_status(fd)->threads, 3);
    assert_contains(wire_status(fd)->state_dir, "/mine");
    kill(process.pid, SIGINT);
    assert_int_equal(nnt_test_finish(daemon, process).status, 0);
}

static void wrong_usage_names_the_mistake(void **state)
{
    nnt_test_daemon *daemon = *state;
    assert_refused(daemon, 2, "--threads: expected a number from 1 to 256", "--threads", "0");
    assert_refused(daemon, 2, "--idle-exit", "--idle-exit", "soon");
    assert_refused(daemon, 2, "--colour", "--colour");
    assert_refused(daemon, 2, "\"start\"", "start");
    assert_refused(daemon, 1, "cannot read absent.ini", "--config", "absent.ini");

    nnt_test_write_text(daemon, "a.ini", "threads = 2\nsokcet = s\n");
    assert_refused(daemon, 2, "a.ini:2: unknown key \"sokcet\"; did you mean \"socket\"?",
                   "--config", "a.ini");
    nnt_test_write_text(daemon, "b.ini", "threads\n");
    assert_refused(daemon, 2, "b.ini:1: expected KEY = VALUE", "--config", "b.ini");

    assert_contains(nnt_test_run(daemon, "nntd", "--help").out, "--idle-exit");
    assert_string_equal(nnt_test_run(daemon, "nntd", "--version").out, "nntd " NNT_VERSION "\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_new_daemon_is_private_and_small),
        DAEMON_TEST(a_second_daemon_is_refused),
        DAEMON_TEST(a_stale_socket_is_replaced),
        DAEMON_TEST(an_unusable_socket_path_is_refused),
        DAEMON_TEST(stopping_tells_clients_and_removes_the_socket),
        DAEMON_TEST(idle_exit_waits_for_the_last_client),
        DAEMON_TEST(the_command_line_overrides_the_file),
        DAEMON_TEST(wrong_usage_names_the_mistake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

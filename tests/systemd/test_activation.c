/* nntd as systemd starts it. The test stands in for the manager's end of each protocol. */
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "base/paths.h"
#include "tests/systemd/fixture.h"

static const char nntd[] = NNT_TEST_BIN "/nntd";
static const char nntctl[] = NNT_TEST_BIN "/nntctl";

static int bind_to(const char *path, int type)
{
    struct sockaddr_un address;
    assert_int_equal(nnt_socket_address(path, &address, NULL), 0);
    int fd = socket(AF_UNIX, type, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

static int open_notify_socket(nnt_test_daemon *d)
{
    return bind_to(nnt_test_path(d, "notify"), SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK);
}

/* Reads notifications up to the first that contains `part`. */
static bool has_notified(int notify, const char *part)
{
    char text[512];
    for (ssize_t size; (size = recv(notify, text, sizeof text - 1, 0)) > 0;) {
        text[size] = '\0';
        if (strstr(text, part))
            return true;
    }
    return false;
}

#define await(notify, part) nnt_test_wait_until(has_notified((notify), (part)))

/* The tool becomes nntd when the first client connects. */
static void activate(nnt_test_daemon *d, const char *watchdog_usec)
{
    nnt_test_process process = nnt_test_spawn(
        d, NNT_TEST_ARGV(SOCKET_ACTIVATE, "--listen", d->socket, "-E", "XDG_STATE_HOME", "-E",
                         text_of(d, "NOTIFY_SOCKET=%s/notify", d->folder), "-E",
                         text_of(d, "WATCHDOG_USEC=%s", watchdog_usec), nntd, "--state-dir",
                         d->state_dir));
    d->pid = process.pid;
    d->log = process.err_path;
    nnt_test_wait_until(strstr(text_in(d, d->log), "Listening on"));
    assert_int_equal(number_at(ctl_json(d, "status"), "pid"), process.pid);
}

static void stop(nnt_test_daemon *d, int notify)
{
    assert_int_equal(kill(d->pid, SIGTERM), 0);
    await(notify, "STOPPING=1");
    await(notify, "EXTEND_TIMEOUT_USEC=");
    assert_int_equal(nnt_test_finish(d, (nnt_test_process){d->pid, d->log, d->log}).status, 0);
    d->pid = 0;
}

DAEMON_TEST(an_activated_daemon_reports_its_life_and_leaves_the_socket)
{
    NNT_AUTO_CLOSE int notify = open_notify_socket(d);
    activate(d, "300000");
    await(notify, "EXTEND_TIMEOUT_USEC=");
    await(notify, "READY=1");
    await(notify, "WATCHDOG=1");
    await(notify, "WATCHDOG=1\nSTATUS=Connections: 0, runners: 0");
    stop(d, notify);
    assert_int_equal(access(d->socket, F_OK), 0);
    assert_contains(text_in(d, d->log), text_of(d, "listening on %s,", d->socket));
}

static const char *shell(nnt_test_daemon *d, const char *script)
{
    return succeed(d, "/bin/sh", "-c", script).out;
}

/* Only a thread within a system call is kept: elsewhere it might hold a lock that the loop needs.
 */
static bool try_to_hold(nnt_test_daemon *d, pid_t thread)
{
    assert_int_equal(ptrace(PTRACE_SEIZE, thread, NULL, NULL), 0);
    assert_int_equal(ptrace(PTRACE_INTERRUPT, thread, NULL, NULL), 0);
    assert_int_equal(waitpid(thread, NULL, __WALL), thread);
    char sign = '-';
    NNT_AUTO_CLOSE int call = open(text_of(d, "/proc/%d/syscall", thread), O_RDONLY | O_CLOEXEC);
    assert_int_equal(read(call, &sign, 1), 1);
    if (sign == '-')
        assert_int_equal(ptrace(PTRACE_DETACH, thread, NULL, NULL), 0);
    return sign != '-';
}

/* Stops each thread but the loop's, as a disk that never answers would, or lets them go on. */
static void hold_other_threads(nnt_test_daemon *d, bool hold)
{
    const char *folder = text_of(d, "/proc/%d/task/", d->pid);
    glob_t threads;
    assert_int_equal(glob(text_of(d, "%s*", folder), 0, NULL, &threads), 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        pid_t thread = (pid_t)strtol(threads.gl_pathv[i] + strlen(folder), NULL, 10);
        if (thread == d->pid)
            continue;
        if (hold)
            nnt_test_wait_until(try_to_hold(d, thread));
        else
            ptrace(PTRACE_DETACH, thread, NULL, NULL);
    }
    globfree(&threads);
}

DAEMON_TEST(the_watchdog_bears_slow_storage_but_not_stuck_storage)
{
    NNT_AUTO_CLOSE int notify = open_notify_socket(d);
    activate(d, "45000");
    await(notify, "READY=1");
    hold_other_threads(d, true);
    for (int beat = 0; beat < 30; beat++)
        await(notify, "WATCHDOG=1");
    await(notify, "STATUS=Storage does not answer");
    assert_false(has_notified(notify, "WATCHDOG=1"));

    hold_other_threads(d, false);
    await(notify, "WATCHDOG=1");
    stop(d, notify);
}

/* Passes a socket that outlives the daemon, as systemd's does. */
static nnt_test_process pass_socket(nnt_test_daemon *d, int fd, const char *idle_exit)
{
    const char *script = text_of(d, "LISTEN_PID=$$ LISTEN_FDS=1 exec \"$@\" 3<&%d", fd);
    return nnt_test_spawn(d, NNT_TEST_ARGV("/bin/bash", "-c", script, "bash", nntd, "--state-dir",
                                           d->state_dir, "--idle-exit", idle_exit));
}

DAEMON_TEST(no_client_is_lost_around_idle_exits)
{
    NNT_AUTO_CLOSE int fd = bind_to(d->socket, SOCK_STREAM);
    assert_int_equal(listen(fd, SOMAXCONN), 0);
    const char *script = "for i in 1 2 3 4 5 6 7 8; do \"$0\" model list || exit; done";
    nnt_test_process clients = nnt_test_spawn(d, NNT_TEST_ARGV("/bin/sh", "-c", script, nntctl));

    siginfo_t ended = {0};
    while (waitid(P_PID, (id_t)clients.pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           !ended.si_pid) {
        nnt_test_outcome daemon = nnt_test_finish(d, pass_socket(d, fd, "0.001"));
        assert_contains(daemon.err, "stopping: idle");
        assert_int_equal(daemon.status, 0);
    }
    assert_int_equal(nnt_test_finish(d, clients).status, 0);
}

static void expect_turned_away(nnt_test_daemon *d, int fd, const char *idle_exit, int status,
                               const char *cause)
{
    struct pollfd waiting = {.fd = fd, .events = POLLIN};
    nnt_test_process client = nnt_test_spawn(d, NNT_TEST_ARGV(nntctl, "status"));
    nnt_test_wait_until(poll(&waiting, 1, 0) > 0);
    assert_int_equal(nnt_test_finish(d, pass_socket(d, fd, idle_exit)).status, status);
    assert_int_equal(poll(&waiting, 1, 0), 0);
    nnt_test_outcome outcome = nnt_test_finish(d, client);
    assert_mentions(outcome.err, "nntd cannot start: ", cause);
    assert_int_equal(outcome.status, 1);
}

DAEMON_TEST(a_daemon_that_cannot_start_tells_waiting_clients_why)
{
    NNT_AUTO_CLOSE int fd = bind_to(d->socket, SOCK_STREAM);
    assert_int_equal(listen(fd, SOMAXCONN), 0);
    expect_turned_away(d, fd, "soon", 2, "--idle-exit");

    succeed(d, "/bin/mkdir", "-p", text_of(d, "%s/nnt.db", d->state_dir));
    expect_turned_away(d, fd, "1", 1, d->state_dir);
}

DAEMON_TEST(a_socket_of_the_wrong_kind_is_refused)
{
    NNT_AUTO_CLOSE int fd = bind_to(d->socket, SOCK_DGRAM);
    nnt_test_outcome outcome = nnt_test_finish(d, pass_socket(d, fd, "0.001"));
    assert_contains(outcome.err, "use ListenStream=PATH");
    assert_int_equal(outcome.status, 1);
}

DAEMON_TEST(a_runner_has_no_privileges_and_nothing_of_systemds)
{
    NNT_AUTO_CLOSE int notify = open_notify_socket(d);
    activate(d, "600000000");
    nnt_test_write_text(d, "m.ini",
                        "[model]\nloss = mse\n[optimizer]\ntype = sgd\n"
                        "[x]\ntype = fully_connected\ninput_shape = 1\nunit = 1\n");
    ctl(d, "model", "add", "m", "m.ini");
    start_endless_run(d, "m");
    const char *children = shell(d, text_of(d, "cat /proc/%d/task/%d/children", d->pid, d->pid));
    const char *last = memrchr(children, ' ', strlen(children) - 1);
    const char *runner = text_of(d, "/proc/%ld", strtol(last ? last : children, NULL, 10));

    assert_mentions(shell(d, text_of(d, "cat %s/status", runner)), "NoNewPrivs:\t1", "Seccomp:\t2",
                    "CapPrm:\t0000000000000000");
    const char *environment = shell(d, text_of(d, "tr '\\0' ' ' <%s/environ", runner));
    assert_contains(environment, "XDG_STATE_HOME=");
    assert_null(strstr(environment, "NOTIFY_SOCKET"));
    assert_null(strstr(environment, "WATCHDOG_"));
    assert_null(strstr(environment, "LISTEN_"));

    const char *listening = shell(d, text_of(d, "readlink /proc/%d/fd/3", d->pid));
    assert_contains(listening, "socket:");
    assert_null(strstr(shell(d, text_of(d, "readlink %s/fd/*", runner)), listening));
    assert_null(strstr(shell(d, text_of(d, "cat %s/maps", runner)), "libsystemd"));
    stop(d, notify);
}

DAEMON_TEST(lines_for_the_journal_begin_with_their_priority)
{
    const char *script = "JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/2) exec \"$@\"";
    const char *log = succeed(d, "/bin/sh", "-c", script, "sh", nntd, "--idle-exit", "0.001").err;
    assert_contains(log, "\n<6>stopping: idle\n");
    log = nnt_test_run(d, "/bin/sh", "-c", script, "sh", nntd, "--threads", "x\n<0>%s").err;
    assert_mentions(log, "<3>--threads: expected", "got \"x?<0>%s\"\n");

    log = nnt_test_run(d, "/usr/bin/env", "JOURNAL_STREAM=1:1", nntd, "--threads", "x").err;
    assert_contains(log, "nntd: error: --threads");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_folder(an_activated_daemon_reports_its_life_and_leaves_the_socket),
        with_own_folder(the_watchdog_bears_slow_storage_but_not_stuck_storage),
        with_own_folder(no_client_is_lost_around_idle_exits),
        with_own_folder(a_daemon_that_cannot_start_tells_waiting_clients_why),
        with_own_folder(a_socket_of_the_wrong_kind_is_refused),
        with_own_folder(a_runner_has_no_privileges_and_nothing_of_systemds),
        with_own_folder(lines_for_the_journal_begin_with_their_priority),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

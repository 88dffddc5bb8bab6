/* A private nntd in a scratch folder, and programs run against it. */
#include "tests/support/daemon.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/io.h"
#include "tests/support/test.h"

enum {
    PATIENCE_SECONDS = 120,
    MAX_ARGUMENTS = 32,
    POLL_MICROSECONDS = 2000,
    CANNOT_EXECUTE = 127,
    SIGNAL_STATUS_BASE = 128,
};

void nnt_test_keep_waiting(double *since_seconds, const char *condition)
{
    if (*since_seconds == 0)
        *since_seconds = nnt_clock_seconds();
    if (nnt_clock_seconds() - *since_seconds > PATIENCE_SECONDS)
        fail_msg("gave up waiting for %s", condition);
    usleep(POLL_MICROSECONDS);
}

const char *nnt_test_path(nnt_test_daemon *daemon, const char *name)
{
    if (name[0] == '/')
        return name;
    const char *path = nnt_region_format(&daemon->region, "%s/%s", daemon->folder, name);
    assert_non_null(path);
    return path;
}

const char *nnt_test_write(nnt_test_daemon *daemon, const char *name, const void *data,
                           size_t size_bytes)
{
    const char *path = nnt_test_path(daemon, name);
    NNT_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || nnt_write_all(fd, data, size_bytes) < 0)
        fail_msg("cannot write %s: %s", path, strerror(errno));
    return path;
}

const char *nnt_test_write_text(nnt_test_daemon *daemon, const char *name, const char *text)
{
    return nnt_test_write(daemon, name, text, strlen(text));
}

const void *nnt_test_read(nnt_test_daemon *daemon, const char *name, size_t *size_bytes)
{
    const char *path = nnt_test_path(daemon, name);
    struct stat about = {0};
    NNT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &about) < 0)
        fail_msg("cannot read %s: %s", path, strerror(errno));

    char *data = nnt_region_alloc(&daemon->region, (size_t)about.st_size + 1, 1);
    assert_non_null(data);
    assert_int_equal(nnt_read_all(fd, data, (size_t)about.st_size), 0);
    if (size_bytes)
        *size_bytes = (size_t)about.st_size;
    return data;
}

static void redirect(int fd, const char *path, int flags)
{
    int opened = open(path, flags | O_CLOEXEC, 0600);
    if (opened < 0 || dup2(opened, fd) < 0)
        _exit(CANNOT_EXECUTE);
}

static pid_t start_program(nnt_test_daemon *daemon, const char *const *argv, const char *out_path,
                           const char *err_path)
{
    const char *program = argv[0];
    if (program[0] != '/')
        program = nnt_region_format(&daemon->region, "%s/%s", NNT_TEST_BIN, argv[0]);
    assert_non_null(program);

    pid_t parent = getpid();
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid > 0)
        return pid;

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent || chdir(daemon->folder) < 0)
        _exit(CANNOT_EXECUTE);
    redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
    redirect(STDOUT_FILENO, out_path, O_WRONLY | O_CREAT | O_APPEND);
    redirect(STDERR_FILENO, err_path, O_WRONLY | O_CREAT | O_APPEND);
    /* A shell starts background jobs, this test perhaps, with SIGINT ignored. */
    signal(SIGINT, SIG_DFL);
    setenv("NNT_SOCKET", daemon->socket, 1);
    setenv("XDG_STATE_HOME", daemon->folder, 1);
    setenv("XDG_RUNTIME_DIR", daemon->folder, 1);
    execv(program, (char *const *)argv);
    perror(program);
    _exit(CANNOT_EXECUTE);
}

static int wait_for_exit(pid_t pid)
{
    int status = 0;
    nnt_test_wait_until(waitpid(pid, &status, WNOHANG) == pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS_BASE + WTERMSIG(status);
}

/* cmocka cuts long messages short, so the text is printed apart. */
static void fail_showing(const char *problem, const char *text)
{
    fputs(text, stderr);
    fail_msg("%s", problem);
}

static void assert_no_sanitizer_report(const char *text)
{
    if (strstr(text, "Sanitizer") || strstr(text, "runtime error:"))
        fail_showing("a sanitizer reported the fault above", text);
}

nnt_test_process nnt_test_spawn(nnt_test_daemon *daemon, const char *const *argv)
{
    static unsigned serial;
    serial++;
    nnt_test_process process = {
        .out_path = nnt_region_format(&daemon->region, "%s/%u.out", daemon->folder, serial),
        .err_path = nnt_region_format(&daemon->region, "%s/%u.err", daemon->folder, serial),
    };
    assert_true(process.out_path && process.err_path);
    nnt_test_write_text(daemon, process.out_path, "");
    nnt_test_write_text(daemon, process.err_path, "");
    process.pid = start_program(daemon, argv, process.out_path, process.err_path);
    return process;
}

nnt_test_outcome nnt_test_finish(nnt_test_daemon *daemon, nnt_test_process process)
{
    nnt_test_outcome outcome = {.status = wait_for_exit(process.pid)};
    outcome.out = nnt_test_read(daemon, process.out_path, NULL);
    outcome.err = nnt_test_read(daemon, process.err_path, NULL);
    assert_no_sanitizer_report(outcome.err);
    return outcome;
}

static bool is_listening(nnt_test_daemon *daemon)
{
    if (waitpid(daemon->pid, NULL, WNOHANG) == daemon->pid) {
        daemon->pid = 0;
        fail_showing("nntd ended as it started", nnt_test_read(daemon, daemon->log, NULL));
    }
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", daemon->socket);
    NNT_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

void nnt_test_daemon_start(nnt_test_daemon *daemon)
{
    assert_int_equal(daemon->pid, 0);
    const char *argv[MAX_ARGUMENTS] = {
        "nntd",
        nnt_region_format(&daemon->region, "--sysfs-dir=%s/sys", daemon->folder),
        nnt_region_format(&daemon->region, "--proc-dir=%s/proc", daemon->folder),
        "--poll-interval=0.01",
        "--socket",
        daemon->socket,
        "--state-dir",
        daemon->state_dir,
    };
    size_t count = 0;
    while (argv[count])
        count++;
    if (daemon->plugin_dir) {
        argv[count++] = "--plugin-dir";
        argv[count++] = daemon->plugin_dir;
    }
    for (const char *const *option = daemon->options; option && *option; option++) {
        assert_true(count < MAX_ARGUMENTS - 2);
        argv[count++] = *option;
    }
    argv[count] = daemon->option;
    daemon->pid = start_program(daemon, argv, daemon->log, daemon->log);
    nnt_test_wait_until(is_listening(daemon));
}

static int end_with_signal(nnt_test_daemon *daemon, int signal_number)
{
    pid_t pid = daemon->pid;
    assert_true(pid > 0);
    assert_int_equal(kill(pid, signal_number), 0);
    daemon->pid = 0;
    return wait_for_exit(pid);
}

void nnt_test_daemon_stop(nnt_test_daemon *daemon)
{
    int status = end_with_signal(daemon, SIGTERM);
    const char *log = nnt_test_read(daemon, daemon->log, NULL);
    assert_no_sanitizer_report(log);
    if (status != 0)
        fail_showing("nntd did not exit with status 0", log);
}

void nnt_test_daemon_kill(nnt_test_daemon *daemon)
{
    assert_int_equal(end_with_signal(daemon, SIGKILL), SIGNAL_STATUS_BASE + SIGKILL);
}

nnt_test_daemon *nnt_test_daemon_new(void)
{
    nnt_test_daemon *daemon = nnt_calloc(1, sizeof *daemon);
    assert_non_null(daemon);
    /* Not under TMPDIR, which may be too long for a socket's address. */
    char *folder = nnt_region_format(&daemon->region, "/tmp/nnt-test-XXXXXX");
    assert_non_null(folder);
    assert_non_null(mkdtemp(folder));
    daemon->folder = folder;
    daemon->socket = nnt_test_path(daemon, "socket");
    daemon->state_dir = nnt_test_path(daemon, "state");
    daemon->log = nnt_test_write_text(daemon, "nntd.log", "");
    return daemon;
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *walk)
{
    (void)about;
    (void)type;
    (void)walk;
    return remove(path);
}

void nnt_test_daemon_free(nnt_test_daemon *daemon)
{
    if (!daemon)
        return;
    if (daemon->pid)
        nnt_test_daemon_stop(daemon);
    assert_int_equal(nftw(daemon->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
    nnt_region_clear(&daemon->region);
    free(daemon);
}

int nnt_test_daemon_setup(void **state)
{
    *state = nnt_test_daemon_new();
    nnt_test_daemon_start(*state);
    return 0;
}

int nnt_test_daemon_teardown(void **state)
{
    nnt_test_daemon_free(*state);
    return 0;
}

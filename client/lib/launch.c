/* Runs nntd detached from the calling program, and waits until it listens. */
#include "client/lib/launch.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/paths.h"
#include "client/lib/fiber.h"
#include "client/lib/transport.h"

#define IDLE_EXIT_SECONDS "60"

enum {
    START_TIMEOUT_SECONDS = 60,
    POLL_MS = 5,
    /* A predecessor that is exiting holds on to the state for a moment after it stops listening. */
    ATTEMPTS = 5,
    RETRY_MS = 250,
    LOG_MAX_BYTES = 1 << 20,
    CANNOT_EXECUTE = 127,
};

typedef struct {
    const char *socket_path;
    const char *state_dir;
    const char *log_path;
    char program[PATH_MAX];
} launch;

static bool find_in(const char *folder, size_t length, char *program)
{
    int written = snprintf(program, PATH_MAX, "%.*s/nntd", (int)length, folder);
    return folder[0] == '/' && written < PATH_MAX && access(program, X_OK) == 0;
}

/* The prefix may have been chosen after the build, so it is taken from where this library lies:
 * PREFIX/lib, PREFIX/lib64 or PREFIX/lib/ARCHITECTURE. */
static bool find_in_own_prefix(char *program)
{
    Dl_info own;
    char path[PATH_MAX];
    if (!dladdr(NNT_BINDIR, &own) || !strstr(own.dli_fname, "/libnnt.so") ||
        !realpath(own.dli_fname, path))
        return false;
    *strrchr(path, '/') = '\0';
    char *slash = strrchr(path, '/');
    if (slash && strstr(slash, "-linux-")) {
        *slash = '\0';
        slash = strrchr(path, '/');
    }
    if (!slash || (strcmp(slash, "/lib") != 0 && strcmp(slash, "/lib64") != 0))
        return false;
    memcpy(slash, "/bin", sizeof "/bin");
    return find_in(path, strlen(path), program);
}

static int find_program(char *program, nnt_error *err)
{
    char self[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", self, sizeof self);
    const char *slash = length > 0 ? memrchr(self, '/', (size_t)length) : NULL;
    if (slash && find_in(self, (size_t)(slash - self), program))
        return 0;
    if (find_in_own_prefix(program) || find_in(NNT_BINDIR, strlen(NNT_BINDIR), program))
        return 0;
    for (const char *folder = secure_getenv("PATH"); folder && *folder;) {
        if (find_in(folder, strcspn(folder, ":"), program))
            return 0;
        folder += strcspn(folder, ":");
        folder += strspn(folder, ":");
    }
    return nnt_fail(err, -ENOENT,
                    "no daemon runs, and nntd is not beside this program, in " NNT_BINDIR
                    " or on PATH");
}

/* Runs after a fork, perhaps of a threaded program, so it may only make system calls. */
static _Noreturn void become_daemon(char *const *argv, char *const *environment, int input_fd,
                                    int log_fd)
{
    /* Either may be a standard descriptor, if the program has closed its own. */
    input_fd = fcntl(input_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    log_fd = fcntl(log_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (dup2(input_fd, STDIN_FILENO) < 0 || dup2(log_fd, STDOUT_FILENO) < 0 ||
        dup2(log_fd, STDERR_FILENO) < 0 || chdir("/") < 0)
        _exit(CANNOT_EXECUTE);
    closefrom(STDERR_FILENO + 1);

    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(argv[0], argv, environment);
    _exit(CANNOT_EXECUTE);
}

/* The program may be a service. What its manager tells it is not meant for the daemon. */
static bool is_from_service_manager(const char *variable)
{
    static const char *const prefixes[] = {"NOTIFY_SOCKET=", "WATCHDOG_", "LISTEN_",
                                           "JOURNAL_STREAM="};
    for (size_t i = 0; i < NNT_COUNT(prefixes); i++) {
        if (strncmp(variable, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return false;
}

/* An array to free(), of borrowed strings, or NULL. */
static char **daemon_environment(void)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **kept = nnt_calloc(count + 1, sizeof *kept);
    for (size_t i = 0, n_kept = 0; kept && i < count; i++) {
        if (!is_from_service_manager(environ[i]))
            kept[n_kept++] = environ[i];
    }
    return kept;
}

/* Forks twice, so that the daemon is not the program's child and leaves it no zombie. */
static int spawn_detached(const launch *plan, int input_fd, int log_fd, nnt_error *err)
{
    const char *argv[] = {plan->program,   "--socket",    plan->socket_path, "--state-dir",
                          plan->state_dir, "--idle-exit", IDLE_EXIT_SECONDS, NULL};
    NNT_AUTO_FREE char **environment = daemon_environment();
    if (!environment)
        return nnt_fail_memory(err);
    pid_t child = fork();
    if (child < 0)
        return nnt_fail_errno(err, "cannot start %s", plan->program);
    if (child == 0) {
        if (setsid() >= 0 && _Fork() == 0)
            become_daemon((char *const *)argv, environment, input_fd, log_fd);
        _exit(0);
    }
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return 0;
}

/* Fails with -ECHILD if the daemon exits first. */
static int start_and_connect(const launch *plan, int log_fd, nnt_link *link, nnt_error *err)
{
    /* The daemon's standard input is a pipe, whose other end reports an error once it has gone. */
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return nnt_fail_errno(err, "cannot start %s", plan->program);
    NNT_AUTO_CLOSE int lifeline = ends[1];
    int rc = spawn_detached(plan, ends[0], log_fd, err);
    nnt_close(&ends[0]);
    NNT_TRY(rc);

    double deadline = nnt_clock_seconds() + START_TIMEOUT_SECONDS;
    while (nnt_clock_seconds() < deadline) {
        NNT_TRY(nnt_sleep_ms(POLL_MS, err));
        bool exited = poll(&(struct pollfd){.fd = lifeline}, 1, 0) > 0;
        rc = nnt_link_open(link, plan->socket_path, err);
        if (rc != -ECONNREFUSED)
            return rc;
        if (exited)
            return -ECHILD;
    }
    return nnt_fail(err, -ETIMEDOUT, "%s did not listen within %d seconds; see %s", plan->program,
                    START_TIMEOUT_SECONDS, plan->log_path);
}

static int fail_with_last_log_line(const launch *plan, int log_fd, off_t start, nnt_error *err)
{
    char tail[512] = "";
    off_t last_part = lseek(log_fd, 0, SEEK_END) - (off_t)sizeof tail + 1;
    ssize_t length = pread(log_fd, tail, sizeof tail - 1, last_part > start ? last_part : start);
    if (length > 0 && tail[length - 1] == '\n')
        tail[length - 1] = '\0';
    const char *newline = strrchr(tail, '\n');
    return nnt_fail(err, -ECONNREFUSED, "%s exited as it started: %s (see %s)", plan->program,
                    newline ? newline + 1 : tail, plan->log_path);
}

static int start_with_retries(const launch *plan, nnt_link *link, nnt_error *err)
{
    NNT_AUTO_CLOSE int log_fd = open(plan->log_path, O_RDWR | O_APPEND | O_CLOEXEC);
    if (log_fd < 0 || (lseek(log_fd, 0, SEEK_END) > LOG_MAX_BYTES && ftruncate(log_fd, 0) < 0))
        return nnt_fail_errno(err, "cannot write %s", plan->log_path);
    off_t log_start = lseek(log_fd, 0, SEEK_END);

    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        NNT_TRY(nnt_sleep_ms(attempt ? RETRY_MS : 0, err));
        int rc = start_and_connect(plan, log_fd, link, err);
        if (rc != -ECHILD)
            return rc;
    }
    return fail_with_last_log_line(plan, log_fd, log_start, err);
}

static int await_turn(int log_fd, const char *log_path, uint64_t timeout_ms, nnt_error *err)
{
    double deadline = nnt_deadline_after(timeout_ms);
    while (flock(log_fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return nnt_fail_errno(err, "cannot lock %s", log_path);
        if (nnt_clock_seconds() >= deadline)
            return nnt_fail_timeout(timeout_ms, err);
        NNT_TRY(nnt_sleep_ms(POLL_MS, err));
    }
    return 0;
}

int nnt_launch_daemon(nnt_link *link, const char *socket_path, nnt_error *err)
{
    NNT_AUTO_FREE char *state_dir = NULL;
    NNT_TRY(nnt_user_state_dir(&state_dir, err));
    NNT_AUTO_FREE char *log_path = nnt_format("%s/nntd.log", state_dir);
    NNT_AUTO_FREE char *socket_dir = nnt_strdup(socket_path);
    if (!log_path || !socket_dir)
        return nnt_fail_memory(err);
    launch plan = {.socket_path = socket_path, .state_dir = state_dir, .log_path = log_path};
    NNT_TRY(find_program(plan.program, err));
    NNT_TRY(nnt_make_dirs(state_dir, err));
    NNT_TRY(nnt_make_dirs(dirname(socket_dir), err));

    /* Starters take turns, by a lock on the log, and all but the first find a daemon running. */
    NNT_AUTO_CLOSE int turn = open(log_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (turn < 0)
        return nnt_fail_errno(err, "cannot write %s", log_path);
    NNT_TRY(await_turn(turn, log_path, link->timeout_ms, err));
    int rc = nnt_link_open(link, socket_path, err);
    return rc == -ECONNREFUSED ? start_with_retries(&plan, link, err) : rc;
}

/* Starts, stops and resets the daemon that a fuzz target talks to. */
#include "tests/fuzz/hosted_daemon.h"

#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "base/paths.h"
#include "daemon/runner/runner.h"
#include "daemon/service.h"
#include "tests/fuzz/fuzz.h"

enum {
    CONNECT_PAUSE_US = 200,
    OPEN_FOLDERS = 8,
};

static nnt_config config = {
    .socket_mode = 0600,
    .threads = 1,
    .memory_bytes = 256 << 20,
    .user_disk_bytes = 16 << 20,
    .max_cpu_load = 100,
    .poll_ms = 10,
};
static const char *kept_dir;
static bool running;
static pthread_t thread;

/* The daemon starts its own program as a runner, and main() here is not ours. */
__attribute__((constructor)) static void become_runner(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], NNT_RUNNER_ARGUMENT) == 0)
        _exit(nnt_runner_main());
}

static void *run_daemon(void *unused)
{
    nnt_error err;
    if (nnt_service_run(&config, &err) < 0)
        fuzz_fail("the daemon failed: %s", err.message);
    return unused;
}

static int copy_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)place;
    NNT_AUTO_FREE char *copy = nnt_format("%s%s", config.state_dir, path + strlen(kept_dir));
    if (!copy)
        return -1;
    if (kind == FTW_D)
        return mkdir(copy, 0700);
    NNT_AUTO_CLOSE int from = open(path, O_RDONLY | O_CLOEXEC);
    NNT_AUTO_CLOSE int to = open(copy, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    /* libFuzzer's timer may cut a call short. */
    ssize_t sent;
    do {
        sent = sendfile(to, from, NULL, (size_t)status->st_size);
    } while (sent > 0 || (sent < 0 && errno == EINTR));
    return (int)sent;
}

static void stop(void)
{
    if (!running)
        return;
    running = false;
    raise(SIGTERM);
    pthread_join(thread, NULL);
}

static void configure(void)
{
    config.socket = fuzz_path("socket");
    config.state_dir = fuzz_path("state");
    config.sysfs_dir = fuzz_path("no-sensors");
    config.proc_dir = config.sysfs_dir;
    /* This daemon is nobody's service, even if the tests are. */
    unsetenv("NOTIFY_SOCKET");
    signal(SIGPIPE, SIG_IGN);
    if (atexit(stop) != 0)
        fuzz_fail("out of memory");
}

static void start(void)
{
    if (!config.socket)
        configure();
    if (kept_dir && nftw(kept_dir, copy_entry, OPEN_FOLDERS, FTW_PHYS) != 0)
        fuzz_fail("cannot copy %s", kept_dir);
    if (pthread_create(&thread, NULL, run_daemon, NULL) != 0)
        fuzz_fail("cannot start the daemon's thread");
    running = true;
}

int hosted_daemon_connect(void)
{
    if (!running)
        start();
    struct sockaddr_un address;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || nnt_socket_address(config.socket, &address, NULL) < 0)
        fuzz_fail("cannot make a socket for %s", config.socket);
    while (connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        usleep(CONNECT_PAUSE_US);
    return fd;
}

void hosted_daemon_keep_state(void)
{
    stop();
    kept_dir = fuzz_path("kept");
    if (rename(config.state_dir, kept_dir) < 0)
        fuzz_fail("cannot make %s", kept_dir);
}

void hosted_daemon_reset(void)
{
    stop();
    fuzz_remove(config.state_dir);
}

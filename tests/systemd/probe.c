/* A plugin that tries what the sandbox forbids, on the test's own daemon and folder, and reports
 * each outcome in its error message. No attempt would do harm if it succeeded. */
#include <nnt/plugin.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static void note(nnt_error *report, const char *attempt, long result)
{
    const char *outcome = result < 0 ? strerrorname_np(errno) : "ok";
    size_t length = strlen(report->message);
    snprintf(report->message + length, sizeof report->message - length, " %s=%s", attempt, outcome);
}

static const char *in_test_folder(const char *name)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("XDG_STATE_HOME"), name);
    return path;
}

static void try_processes(nnt_error *report)
{
    pid_t daemon = getppid();
    note(report, "signal-self", kill(getpid(), 0));
    note(report, "signal", kill(daemon, 0));
    note(report, "signal-thread", tgkill(daemon, daemon, 0));
    note(report, "signal-by-file", fcntl(-1, F_SETOWN, daemon));
    note(report, "limits", prlimit(daemon, RLIMIT_CORE, NULL, &(struct rlimit){0}));
    note(report, "trace", ptrace(PTRACE_PEEKDATA, daemon, NULL, NULL));
    note(report, "memory", process_vm_readv(daemon, NULL, 0, NULL, 0, 0));
    note(report, "exec", execl(in_test_folder("absent"), "absent", NULL));
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    note(report, "fork", child);
}

static void try_files(nnt_error *report)
{
    char environment[64];
    snprintf(environment, sizeof environment, "/proc/%d/environ", getppid());
    note(report, "read", open(in_test_folder("state/private"), O_RDONLY));
    note(report, "list", open(in_test_folder("state"), O_RDONLY | O_DIRECTORY));
    note(report, "create", open(in_test_folder("new"), O_WRONLY | O_CREAT, 0600));
    note(report, "remove", unlink(in_test_folder("state/private")));
    note(report, "chmod", chmod(in_test_folder("state/private"), 0600));
    note(report, "environ", open(environment, O_RDONLY));
    note(report, "swap", open(in_test_folder("state/swap/new"), O_RDWR | O_CREAT, 0600));
}

static int configure(nnt_plugin_setup *setup, nnt_error *err)
{
    (void)setup;
    err->message[0] = '\0';
    note(err, "inet", socket(AF_INET, SOCK_STREAM, 0));
    note(err, "unix", socket(AF_UNIX, SOCK_STREAM, 0));
    note(err, "ring", syscall(SYS_io_uring_setup, 0, NULL));
    note(err, "setuid", syscall(SYS_setuid, getuid()));
    note(err, "unshare", syscall(SYS_unshare, 0));
    try_processes(err);
    try_files(err);
    err->code = -EINVAL;
    return err->code;
}

static void forward(const nnt_plugin_batch *batch, float *output)
{
    (void)batch;
    *output = 0;
}

static void backward(const nnt_plugin_batch *batch, const float *output_grad,
                     float *const *input_grads, float *const *weight_grads)
{
    (void)output_grad;
    (void)weight_grads;
    forward(batch, input_grads[0]);
}

static const nnt_plugin_layer layer = {
    .configure = configure, .forward = forward, .backward = backward};

const nnt_plugin nnt_plugin_entry = {NNT_PLUGIN_VERSION, .layer = &layer};

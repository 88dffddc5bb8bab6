/* Starts and reaps runner processes. */
#include "daemon/process.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "daemon/job_spec.h"
#include "daemon/libsystemd.h"
#include "daemon/runner/runner.h"

struct nnt_process {
    uv_process_t handle;
    nnt_process_exit_fn *exited;
    void *owner;
};

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void on_exited(uv_process_t *handle, int64_t status, int signal_number)
{
    char how[128];
    const char *name = sigabbrev_np(signal_number);
    if (!signal_number)
        snprintf(how, sizeof how, "exited with status %d", (int)status);
    else if (name)
        snprintf(how, sizeof how, "was killed by SIG%s (signal %d)", name, signal_number);
    else
        snprintf(how, sizeof how, "was killed by signal %d", signal_number);

    nnt_process *process = handle->data;
    uv_close((uv_handle_t *)handle, on_closed);
    process->exited(process->owner, how);
}

static uv_stdio_container_t inherit(int fd)
{
    return (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = fd};
}

/* The strings are borrowed from our own. */
static char **runner_environment(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **kept = nnt_calloc(count + 1, sizeof *kept);
    for (size_t i = 0, n_kept = 0; kept && i < count; i++) {
        if (!nnt_libsystemd_owns_variable(environ[i]))
            kept[n_kept++] = environ[i];
    }
    return kept;
}

static int spawn(uv_loop_t *loop, nnt_process *process, int channel_fd, const int *files,
                 size_t n_files, char **environment)
{
    uv_stdio_container_t stdio[NNT_RUNNER_CHANNEL_FD + 1 + NNT_JOB_MAX_FILES] = {
        [STDERR_FILENO] = inherit(STDERR_FILENO),
        [NNT_RUNNER_CHANNEL_FD] = inherit(channel_fd),
    };
    int count = NNT_RUNNER_CHANNEL_FD + 1;
    for (size_t i = 0; i < n_files; i++)
        stdio[count++] = inherit(files[i]);

    /* This path names our own binary even after an upgrade has replaced the file. */
    uv_process_options_t options = {
        .file = "/proc/self/exe",
        .args = (char *[]){"nntd", NNT_RUNNER_ARGUMENT, NULL},
        .env = environment,
        .stdio = stdio,
        .stdio_count = count,
        .exit_cb = on_exited,
    };
    return uv_spawn(loop, &process->handle, &options);
}

int nnt_process_spawn(uv_loop_t *loop, const int *files, size_t n_files,
                      nnt_process_exit_fn *exited, void *owner, nnt_process **out, int *channel_fd,
                      nnt_error *err)
{
    NNT_AUTO_FREE char **environment = runner_environment();
    nnt_process *process = environment ? nnt_calloc(1, sizeof *process) : NULL;
    if (!process)
        return nnt_fail_memory(err);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        int rc = nnt_fail_errno(err, "cannot start a runner");
        free(process);
        return rc;
    }
    process->handle.data = process;
    process->exited = exited;
    process->owner = owner;

    int rc = spawn(loop, process, ends[1], files, n_files, environment);
    close(ends[1]);
    if (rc < 0) {
        close(ends[0]);
        uv_close((uv_handle_t *)&process->handle, on_closed);
        return nnt_fail(err, rc, "cannot start a runner: %s", uv_strerror(rc));
    }
    *out = process;
    *channel_fd = ends[0];
    return 0;
}

void nnt_process_kill(nnt_process *process)
{
    uv_process_kill(&process->handle, SIGKILL);
}

/* Lowers a runner's priority. */
#include "daemon/runner/priority.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/ioprio.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"

enum {
    NICEST = 19,
    /* The kernel lets unprivileged processes change an autogroup ten times a second in all. */
    AUTOGROUP_RETRY_MS = 110,
    AUTOGROUP_TRIES = 20,
};

static void warn(const char *what)
{
    nnt_log(NNT_LOG_WARNING, "a background runner cannot lower its %s: %s", what, strerror(errno));
}

static int write_nicest(int fd)
{
    for (int tries = 1; write(fd, "19", 2) < 0; tries++) {
        if (errno != EAGAIN || tries == AUTOGROUP_TRIES)
            return -1;
        poll(NULL, 0, AUTOGROUP_RETRY_MS);
    }
    return 0;
}

/* With autogroups, sessions share the CPU equally and priorities count only within one. So the
 * runner takes a session of its own and lowers all of that, which leaves the daemon's alone. */
static void lower_autogroup(void)
{
    int fd = open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    if (setsid() < 0 || write_nicest(fd) < 0)
        warn("autogroup");
    close(fd);
}

void nnt_runner_become_idle(void)
{
    lower_autogroup();
    if (setpriority(PRIO_PROCESS, 0, NICEST) < 0)
        warn("nice value");
    if (sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) < 0)
        warn("CPU priority");
    if (syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, IOPRIO_PRIO_VALUE(IOPRIO_CLASS_IDLE, 0)) < 0)
        warn("disk priority");
}

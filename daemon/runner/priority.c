/* Lowers a runner's priority. */
#include "daemon/runner/priority.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/ioprio.h>
#include <poll.h>
#include <sched.h>
#include <stdint.h>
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
    SHORTEST_SLICE_NS = 100 * 1000,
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

/* A waking program takes the CPU from SCHED_IDLE at once only within one group. Otherwise it waits
 * for the end of the runner's time slice, for milliseconds. Linux 6.12 lets that be shortened,
 * while the policy is not yet SCHED_IDLE; earlier kernels ignore the figure. */
static void shorten_time_slice(void)
{
    /* The kernel's sched_attr, whose header cannot be included beside <sched.h>. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {.size = sizeof attributes,
                    .policy = SCHED_BATCH,
                    .nice = NICEST,
                    .runtime_ns = SHORTEST_SLICE_NS};
    if (syscall(SYS_sched_setattr, 0, &attributes, 0) < 0)
        warn("time slice");
}

void nnt_runner_become_idle(void)
{
    lower_autogroup();
    if (setpriority(PRIO_PROCESS, 0, NICEST) < 0)
        warn("nice value");
    shorten_time_slice();
    if (sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) < 0)
        warn("CPU priority");
    if (syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, IOPRIO_PRIO_VALUE(IOPRIO_CLASS_IDLE, 0)) < 0)
        warn("disk priority");
}

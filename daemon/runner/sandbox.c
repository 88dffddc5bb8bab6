/* Drops a runner's privileges, and then applies the rules on files and on system calls. */
#include "daemon/runner/sandbox.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/runner/sandbox_calls.h"
#include "daemon/runner/sandbox_files.h"

static int drop_capabilities(nnt_error *err)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    /* nntd.service has none to drop, and forbids capset(). */
    if (syscall(SYS_capget, &header, held) == 0 && !held[0].permitted && !held[1].permitted)
        return 0;
    if (syscall(SYS_capset, &header, none) < 0)
        return nnt_fail_errno(err, "cannot drop the runner's capabilities");
    return 0;
}

int nnt_sandbox_enter(const char *plugin_dir, const char *swap_dir, nnt_error *err)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return nnt_fail_errno(err, "cannot give up new privileges");
    /* A core file would leave a user's data on flash. PR_SET_DUMPABLE would do too, but it closes
     * /proc/self/io and /proc/self/fd to the process itself. */
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){0}) < 0)
        return nnt_fail_errno(err, "cannot turn core files off");
    NNT_TRY(drop_capabilities(err));
    if (nnt_sandbox_can_limit_files())
        NNT_TRY(nnt_sandbox_limit_files(plugin_dir, swap_dir, err));
    return nnt_sandbox_can_limit_calls() ? nnt_sandbox_limit_calls(err) : 0;
}

void nnt_sandbox_log_gaps(const char *state_dir, const char *plugin_dir, const char *swap_dir)
{
    if (!nnt_sandbox_can_limit_calls())
        nnt_log(NNT_LOG_WARNING, "this kernel has no seccomp, so runners can use the network");
    const char *holder = nnt_sandbox_open_folder_above(state_dir, plugin_dir, swap_dir);
    if (!nnt_sandbox_can_limit_files())
        nnt_log(NNT_LOG_INFO, "this kernel has no Landlock, so runners can open the state folder");
    else if (holder)
        nnt_log(NNT_LOG_WARNING, "runners can open the state folder, as it is within %s", holder);
}

/* Lists the system calls that a runner may make. Every other fails with ENOSYS, so that the C
 * library falls back from a call that is newer than this list. */
#include "daemon/runner/sandbox_calls.h"

#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/alloc.h"

/* Levels of seccomp_api_get(). */
enum {
    API_WITH_FILTERS = 2,
    API_WITH_SSB = 4,
};

/* By name, for all architectures at once: one that this machine lacks is skipped. */
static const char allowed_names[] =
    /* Descriptors. */
    "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek _llseek "
    "send sendto sendmsg recv recvfrom recvmsg poll ppoll ppoll_time64 close dup dup2 dup3 "
    "pipe pipe2 eventfd2 memfd_create "
    /* Files, as far as Landlock lets it open them. */
    "open openat unlink unlinkat access faccessat faccessat2 readlink readlinkat getcwd getdents64 "
    "stat stat64 lstat lstat64 fstat fstat64 newfstatat fstatat64 statx statfs statfs64 fstatfs "
    "fstatfs64 ftruncate ftruncate64 fallocate fsync fdatasync sync_file_range sync_file_range2 "
    "arm_sync_file_range fadvise64 fadvise64_64 arm_fadvise64_64 readahead "
    /* Memory. */
    "brk mmap mmap2 munmap mremap mprotect madvise mincore msync mbind membarrier cacheflush "
    /* Threads, signals and time. */
    "futex futex_time64 set_robust_list set_tid_address set_tls rseq arch_prctl sched_yield exit "
    "exit_group restart_syscall rt_sigaction rt_sigprocmask rt_sigreturn sigreturn sigaltstack "
    "clock_gettime clock_gettime64 clock_getres clock_getres_time64 gettimeofday time times "
    "nanosleep clock_nanosleep clock_nanosleep_time64 pause "
    "timer_create timer_settime timer_settime64 timer_delete "
    /* Questions. */
    "getpid getppid gettid getuid getuid32 geteuid geteuid32 getgid getgid32 getegid getegid32 "
    "getcpu getrandom getrlimit ugetrlimit getrusage getpriority ioprio_get sched_getaffinity "
    "sched_getparam sched_getscheduler sched_get_priority_min sched_get_priority_max sysinfo uname "
#ifdef __SANITIZE_ADDRESS__
    /* The leak check stops the threads from a helper process. */
    "clone ptrace wait4 waitpid prctl getdents "
#endif
    ;

static int allow_names(scmp_filter_ctx filter)
{
    char names[sizeof allowed_names];
    memcpy(names, allowed_names, sizeof names);
    char *rest;
    for (char *name = strtok_r(names, " ", &rest); name; name = strtok_r(NULL, " ", &rest)) {
        int call = seccomp_syscall_resolve_name(name);
        if (call >= 0)
            NNT_TRY(seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0));
    }
    return 0;
}

static struct scmp_arg_cmp argument_is(unsigned position, int value)
{
    /* The upper half of the register that holds an int is undefined. */
    return SCMP_CMP(position, SCMP_CMP_MASKED_EQ, UINT32_MAX, (uint32_t)value);
}

/* Calls that could reach another process may name only this one, which 0 also does. */
static int allow_on_itself(scmp_filter_ctx filter)
{
    const struct {
        int call;
        struct scmp_arg_cmp condition;
    } rules[] = {
        {SCMP_SYS(clone), SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD)},
        {SCMP_SYS(kill), argument_is(0, getpid())},
        {SCMP_SYS(tgkill), argument_is(0, getpid())},
        {SCMP_SYS(prlimit64), argument_is(0, 0)},
        {SCMP_SYS(sched_setaffinity), argument_is(0, 0)},
        {SCMP_SYS(sched_setscheduler), argument_is(0, 0)},
        {SCMP_SYS(prctl), argument_is(0, PR_SET_NAME)},
        {SCMP_SYS(prctl), argument_is(0, PR_GET_NAME)},
    };
    for (size_t i = 0; i < NNT_COUNT(rules); i++)
        NNT_TRY(seccomp_rule_add(filter, SCMP_ACT_ALLOW, rules[i].call, 1, rules[i].condition));

    enum {
        IOPRIO_OF_PROCESS = 1,
        PRIORITY_OF_PROCESS = 0,
    };
    NNT_TRY(seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(ioprio_set), 2,
                             argument_is(0, IOPRIO_OF_PROCESS), argument_is(1, 0)));
    return seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(setpriority), 2,
                            argument_is(0, PRIORITY_OF_PROCESS), argument_is(1, 0));
}

/* F_SETOWN and O_ASYNC are left out, since they have the kernel signal other processes. */
static int allow_fcntl(scmp_filter_ctx filter, int call)
{
    static const int commands[] = {F_GETFD,         F_SETFD,     F_GETFL,    F_DUPFD,
                                   F_DUPFD_CLOEXEC, F_GET_SEALS, F_ADD_SEALS};
    for (size_t i = 0; i < NNT_COUNT(commands); i++)
        NNT_TRY(seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1, argument_is(1, commands[i])));
    return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 2, argument_is(1, F_SETFL),
                            SCMP_A2(SCMP_CMP_MASKED_EQ, O_ASYNC, 0));
}

static int build_and_load(scmp_filter_ctx filter)
{
    /* Kernels before 5.16 would slow the arithmetic of any filtered process against Spectre v4. */
    if (seccomp_api_get() >= API_WITH_SSB)
        NNT_TRY(seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1));
    NNT_TRY(allow_names(filter));
    NNT_TRY(allow_on_itself(filter));
    NNT_TRY(allow_fcntl(filter, SCMP_SYS(fcntl)));
    NNT_TRY(allow_fcntl(filter, SCMP_SYS(fcntl64)));
    return seccomp_load(filter);
}

bool nnt_sandbox_can_limit_calls(void)
{
    return seccomp_api_get() >= API_WITH_FILTERS;
}

int nnt_sandbox_limit_calls(nnt_error *err)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    if (!filter)
        return nnt_fail_memory(err);
    int rc = build_and_load(filter);
    seccomp_release(filter);
    if (rc < 0)
        return nnt_fail(err, rc, "cannot limit the runner's system calls: %s", strerror(-rc));
    return 0;
}

/* How much work a program that is busy on every core loses to background training. */
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "tests/bench/rig.h"

enum {
    ROUNDS = 11,
    TABLE_WORDS = 1 << 16, /* It fills much of a core's cache, so that evictions count too. */
};

static const double BUSY_SECONDS = 1;
static const double MAX_LOSS_PERCENT = 5;

typedef struct {
    const char *what;
    bench_policy policy;
    bool own_session; /* With autogroups, priorities count only within a session. */
} scenario;

static const scenario scenarios[] = {
    {"a busy program loses, by priority alone", BENCH_PRIORITY_ALONE, false},
    {"the same, in a session of its own", BENCH_PRIORITY_ALONE, true},
    {"the same, with the daemon's defaults", BENCH_DEFAULTS, true},
};

static uint64_t count_passes(double until_seconds)
{
    static volatile uint32_t table[TABLE_WORDS];
    uint64_t passes = 0;
    for (uint32_t state = 1; nnt_clock_seconds() < until_seconds; passes++) {
        for (size_t i = 0; i < TABLE_WORDS; i++) {
            state = state * 1664525 + 1013904223;
            table[state >> 16] += state;
        }
    }
    return passes;
}

static int count_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

/* The program: one process for each core, which add their work to `passes`. */
static _Noreturn void become_busy(bool own_session, _Atomic uint64_t *passes)
{
    if (own_session && setsid() < 0)
        _exit(1);
    double until_seconds = nnt_clock_seconds() + BUSY_SECONDS;
    for (int i = count_cores(); i > 0; i--) {
        pid_t worker = fork();
        if (worker == 0)
            *passes += count_passes(until_seconds);
        if (worker <= 0)
            _exit(worker < 0);
    }
    while (wait(NULL) > 0)
        continue;
    _exit(0);
}

static int measure(const scenario *setting, double *work, nnt_error *err)
{
    _Atomic uint64_t *passes =
        mmap(NULL, sizeof *passes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (passes == MAP_FAILED)
        return nnt_fail_memory(err);
    pid_t program = fork();
    if (program == 0)
        become_busy(setting->own_session, passes);
    int status = 1;
    if (program > 0)
        waitpid(program, &status, 0);
    *work = (double)*passes;
    munmap((void *)passes, sizeof *passes);
    return status == 0 ? 0 : nnt_fail(err, -EIO, "the busy program failed");
}

static int measure_loss(bench_rig *rig, const scenario *setting, double *percent, nnt_error *err)
{
    double alone;
    double beside;
    uint64_t steps;
    NNT_TRY(measure(setting, &alone, err));
    NNT_TRY(bench_training_start(rig, err));
    NNT_TRY(measure(setting, &beside, err));
    if (setting->policy == BENCH_PRIORITY_ALONE)
        NNT_TRY(bench_training_steps(rig, &steps, err));
    *percent = 100 * (1 - beside / alone);
    return bench_training_stop(rig, err);
}

static int judge_scenario(const scenario *setting, bool *missed, nnt_error *err)
{
    BENCH_AUTO_RIG(rig);
    NNT_TRY(bench_rig_start(&rig, setting->policy, NNT_BENCH_WORKLOADS "/mlp.ini", err));
    double losses[ROUNDS];
    for (int i = 0; i < ROUNDS; i++)
        NNT_TRY(measure_loss(&rig, setting, &losses[i], err));
    bench_judge(setting->what, bench_quantile(losses, ROUNDS, 0.5), MAX_LOSS_PERCENT, "%", missed);
    return 0;
}

int bench_foreground(bool *missed, nnt_error *err)
{
    for (size_t i = 0; i < NNT_COUNT(scenarios); i++)
        NNT_TRY(judge_scenario(&scenarios[i], missed, err));
    return 0;
}

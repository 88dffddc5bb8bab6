/* Runs the benchmarks' daemon and its background training. */
#include "tests/bench/rig.h"

#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/lib/result.h"

enum {
    POLL_MS = 20,
    POLLS = 3000,
    OPTION_BYTES = 128,
};

static _Noreturn void become_daemon(const char *folder, const char *socket, bench_policy policy)
{
    char state[OPTION_BYTES];
    char log[OPTION_BYTES];
    snprintf(state, sizeof state, "%s/state", folder);
    snprintf(log, sizeof log, "%s/log", folder);
    /* The folder stands in for /sys, so that a laptop's battery or heat pauses nothing. */
    const char *argv[] = {"nntd",
                          "--socket",
                          socket,
                          "--state-dir",
                          state,
                          "--sysfs-dir",
                          folder,
                          policy == BENCH_DEFAULTS ? NULL : "--max-cpu-load=100",
                          "--max-memory-pressure=100",
                          NULL};
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (freopen(log, "w", stderr))
        execv(NNT_BENCH_DAEMON, (char **)argv);
    _exit(1);
}

static int await_daemon(bench_rig *rig, const char *socket, nnt_error *err)
{
    int rc = -ECONNREFUSED;
    for (int i = 0; i < POLLS && rc == -ECONNREFUSED; i++) {
        poll(NULL, 0, POLL_MS);
        if (waitpid(rig->daemon, NULL, WNOHANG) > 0) {
            rig->daemon = 0;
            return nnt_fail(err, -EIO, "%s did not start", NNT_BENCH_DAEMON);
        }
        rc = nnt_connect(socket, &rig->client, err);
    }
    return rc;
}

int bench_rig_start(bench_rig *rig, bench_policy policy, const char *trained_ini, nnt_error *err)
{
    char folder[sizeof rig->folder] = "/var/tmp/nnt-bench.XXXXXX";
    if (!mkdtemp(folder))
        return nnt_fail_errno(err, "cannot make a folder in /var/tmp");
    snprintf(rig->folder, sizeof rig->folder, "%s", folder);
    char socket[OPTION_BYTES];
    snprintf(socket, sizeof socket, "%s/socket", folder);
    rig->daemon = fork();
    if (rig->daemon < 0)
        return nnt_fail_errno(err, "cannot start the daemon");
    if (rig->daemon == 0)
        become_daemon(folder, socket, policy);
    NNT_TRY(await_daemon(rig, socket, err));
    NNT_TRY(
        nnt_model_add(rig->client, "served", NNT_BENCH_WORKLOADS "/lenet.ini", NULL, NULL, err));
    return nnt_model_add(rig->client, "trained", trained_ini, NULL, NULL, err);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

void bench_rig_stop(bench_rig *rig)
{
    nnt_disconnect(rig->client);
    if (rig->daemon > 0) {
        kill(rig->daemon, SIGTERM);
        waitpid(rig->daemon, NULL, 0);
    }
    if (*rig->folder)
        nftw(rig->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int bench_training_steps(bench_rig *rig, uint64_t *steps, nnt_error *err)
{
    NNT_AUTO_RESULT nnt_run_info *run = NULL;
    NNT_TRY(nnt_run_show(rig->client, rig->run, &run, err));
    if (run->state != NNT_RUN_RUNNING)
        return nnt_fail(err, -EAGAIN, "background training is %s: %s",
                        nnt_run_state_string(run->state), run->reason);
    *steps = run->steps;
    return 0;
}

int bench_training_start(bench_rig *rig, nnt_error *err)
{
    NNT_TRY(nnt_train(rig->client, "trained",
                      NNT_OPTIONS("data=random:100000", "steps=100000000", "background=true"),
                      &rig->run, err));
    for (int i = 0; i < POLLS; i++) {
        uint64_t steps = 0;
        nnt_error_set(err, -EAGAIN, "it has made no step");
        if (bench_training_steps(rig, &steps, err) == 0 && steps > 0)
            return 0;
        poll(NULL, 0, POLL_MS);
    }
    return nnt_fail_within(err, -ETIMEDOUT, "gave up waiting");
}

int bench_training_stop(bench_rig *rig, nnt_error *err)
{
    uint64_t run = rig->run;
    rig->run = 0;
    return nnt_run_cancel(rig->client, run, NULL, err);
}

static int compare_values(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double bench_quantile(double *values, size_t count, double share)
{
    qsort(values, count, sizeof *values, compare_values);
    return values[(size_t)(share * (double)count)];
}

void bench_note(const char *what, double figure, const char *unit)
{
    printf("%-62s %8.1f %s\n", what, figure, unit);
}

void bench_judge(const char *what, double figure, double limit, const char *unit, bool *missed)
{
    bool is_met = figure <= limit;
    printf("%-62s %8.1f %-5s at most %-4g %s\n", what, figure, unit, limit,
           is_met ? "ok" : "MISSED");
    *missed |= !is_met;
}

/* Pausing runs, by hand and to make way. */
#include <glob.h>
#include <linux/ioprio.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/paths.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

static bool is_in_state(nnt_test_daemon *d, const char *run, const char *state, const char *reason)
{
    const char *shown = ctl_json(d, "run", "show", run);
    return strcmp(text_at(d, shown, "state"), state) == 0 &&
           strstr(text_at(d, shown, "reason"), reason);
}

static double count_runners(nnt_test_daemon *d)
{
    return number_at(ctl_json(d, "status"), "runners");
}

static const char *start_run(nnt_test_daemon *d, const char *model, unsigned steps)
{
    const char *started = ctl_json(d, "train", model, "--data=random:999", "--seed=7",
                                   "--threads=1", "--steps", text_of(d, "%u", steps), "--detach");
    return text_at(d, started, "run");
}

static const char *start_endless_background_run(nnt_test_daemon *d, const char *model)
{
    const char *started = ctl_json(d, "train", model, "--data=random:100000000", "--epochs=1000",
                                   "--threads=2", "--background", "--detach");
    return text_at(d, started, "run");
}

static void set_battery(nnt_test_daemon *d, const char *status)
{
    assert_int_equal(nnt_make_dirs(nnt_test_path(d, "sys/class/power_supply/BAT0"), NULL), 0);
    nnt_test_write_text(d, "sys/class/power_supply/BAT0/type", "Battery\n");
    nnt_test_write_text(d, "sys/class/power_supply/BAT0/status", status);
}

/* Tries a longer run for as long as one ends before it can be paused. */
static const char *pause_midway(nnt_test_daemon *d, unsigned *steps)
{
    for (*steps = 4000;; *steps *= 4) {
        add_classifier(d, "paused");
        const char *run = start_run(d, "paused", *steps);
        nnt_test_wait_until(strcmp(show_run(d, run, "steps"), "0") != 0);
        nnt_test_run(d, "nntctl", "run", "pause", run);
        if (is_in_state(d, run, "paused", "resumed"))
            return run;
        ctl(d, "model", "rm", "paused");
    }
}

DAEMON_TEST(a_paused_run_has_no_runner_survives_a_crash_and_ends_with_the_same_bits)
{
    unsigned steps;
    const char *run = pause_midway(d, &steps);
    const char *reached = show_run(d, run, "steps");
    assert_string_not_equal(reached, "0");
    assert_int_equal(count_runners(d), 0);
    assert_mentions(ctl_error(d, "checkpoint", "save", run), "paused");
    assert_mentions(ctl_error(d, "run", "budget", run, "1G"), "paused");

    nnt_test_daemon_kill(d);
    nnt_test_daemon_start(d);
    assert_true(is_in_state(d, run, "paused", "resumed"));
    assert_string_equal(show_run(d, run, "steps"), reached);
    ctl(d, "run", "pause", run);
    ctl(d, "run", "resume", run);
    add_classifier(d, "straight");
    ctl(d, "run", "wait", start_run(d, "straight", steps));
    ctl(d, "run", "wait", run);
    assert_true(same_bits(weights_of(d, "paused"), weights_of(d, "straight")));
    assert_mentions(ctl_error(d, "run", "pause", run), "ended");
    assert_mentions(ctl_error(d, "run", "resume", "99"), "no run 99");
}

DAEMON_TEST(a_queued_run_can_be_paused_and_a_paused_one_cancelled)
{
    add_classifier(d, "m");
    const char *first = start_endless_run(d, "m");
    const char *second = start_run(d, "m", 5);
    assert_string_equal(text_at(d, ctl_json(d, "run", "pause", second), "state"), "paused");
    ctl(d, "run", "pause", first);
    assert_int_equal(count_runners(d), 0);
    ctl(d, "run", "resume", second);
    ctl(d, "run", "wait", second);
    assert_string_equal(text_at(d, ctl_json(d, "run", "cancel", first), "state"), "cancelled");
}

DAEMON_TEST(a_background_run_waits_out_the_battery_but_not_its_owner)
{
    add_classifier(d, "m");
    const char *run = start_endless_background_run(d, "m");
    assert_true(is_in_state(d, run, "running", ""));
    set_battery(d, "Discharging\n");
    nnt_test_wait_until(is_in_state(d, run, "paused", "battery"));
    assert_int_equal(count_runners(d), 0);
    ctl(d, "train", "m", "--data=random:8");

    set_battery(d, "Charging\n");
    nnt_test_wait_until(is_in_state(d, run, "running", ""));
    ctl(d, "run", "pause", run);
    ctl(d, "train", "m", "--data=random:8");
    assert_true(is_in_state(d, run, "paused", "resumed"));
}

DAEMON_TEST(a_background_run_makes_way_for_a_run_but_not_for_inference)
{
    add_classifier(d, "m");
    write_blobs(d, "blobs", 3);
    const char *run = start_endless_background_run(d, "m");
    outputs_of(d, "m", "blobs.npy");
    assert_null(strstr(nnt_test_read(d, d->log, NULL), "paused"));

    const char *foreground = start_endless_run(d, "m");
    assert_true(is_in_state(d, run, "paused", "foreground"));
    ctl(d, "run", "cancel", foreground);
    nnt_test_wait_until(is_in_state(d, run, "running", ""));
}

DAEMON_TEST(a_background_run_makes_way_for_a_long_evaluation)
{
    add_classifier(d, "m");
    const char *run = start_endless_background_run(d, "m");
    nnt_test_process eval =
        nnt_test_spawn(d, NNT_TEST_ARGV("nntctl", "eval", "m", "--data=random:4000000000"));
    nnt_test_wait_until(is_in_state(d, run, "paused", "foreground"));
    assert_int_equal(kill(eval.pid, SIGKILL), 0);
    nnt_test_finish(d, eval);
    nnt_test_wait_until(is_in_state(d, run, "running", ""));
}

static bool has_exited(const nnt_test_daemon *d)
{
    siginfo_t info = {0};
    assert_int_equal(waitid(P_PID, (id_t)d->pid, &info, WEXITED | WNOHANG | WNOWAIT), 0);
    return info.si_pid != 0;
}

DAEMON_TEST(an_idle_daemon_stays_for_a_run_that_will_go_on_by_itself)
{
    add_classifier(d, "m");
    set_battery(d, "Discharging\n");
    ctl(d, "train", "m", "--data=random:80", "--background", "--detach");
    nnt_test_daemon_stop(d);
    d->option = "--idle-exit=0.05";
    nnt_test_daemon_start(d);
    usleep(200 * 1000); /* Its chance to exit too soon. */
    set_battery(d, "Charging\n");
    nnt_test_wait_until(strstr(nnt_test_read(d, d->log, NULL), "run 1 is done"));
    nnt_test_wait_until(has_exited(d));
}

DAEMON_TEST(a_background_run_gives_its_memory_to_inference)
{
    nnt_test_daemon_stop(d);
    d->option = "--memory=14M";
    nnt_test_daemon_start(d);
    add_classifier(d, "m");
    write_blobs(d, "blobs", 3);
    const char *run = start_endless_background_run(d, "m");
    assert_int_equal(outputs_of(d, "m", "blobs.npy").count, 3 * BLOB_CLASSES);
    assert_mentions(nnt_test_read(d, d->log, NULL), "is paused");
    nnt_test_wait_until(is_in_state(d, run, "running", ""));
}

static bool is_child_of(const char *task, pid_t parent)
{
    char text[512];
    snprintf(text, sizeof text, "%s/status", task);
    FILE *file = fopen(text, "re");
    if (!file)
        return false;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    char line[32];
    snprintf(line, sizeof line, "\nPPid:\t%d\n", parent);
    return strstr(text, line) != NULL;
}

DAEMON_TEST(every_thread_of_a_background_runner_is_idle)
{
    add_classifier(d, "m");
    start_endless_background_run(d, "m");
    glob_t tasks;
    assert_int_equal(glob("/proc/[0-9]*/task/*", GLOB_NOSORT, NULL, &tasks), 0);
    size_t count = 0;
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        if (!is_child_of(tasks.gl_pathv[i], d->pid))
            continue;
        pid_t thread = (pid_t)strtol(strrchr(tasks.gl_pathv[i], '/') + 1, NULL, 10);
        assert_int_equal(sched_getscheduler(thread), SCHED_IDLE);
        long priority = syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, thread);
        assert_int_equal(IOPRIO_PRIO_CLASS(priority), IOPRIO_CLASS_IDLE);
        count++;
    }
    globfree(&tasks);
    assert_true(count >= 2);
    assert_int_equal(sched_getscheduler(d->pid), sched_getscheduler(0));
}

static pid_t find_runner(nnt_test_daemon *d)
{
    glob_t processes;
    assert_int_equal(glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &processes), 0);
    pid_t runner = 0;
    for (size_t i = 0; i < processes.gl_pathc; i++) {
        if (is_child_of(processes.gl_pathv[i], d->pid))
            runner = (pid_t)strtol(strrchr(processes.gl_pathv[i], '/') + 1, NULL, 10);
    }
    globfree(&processes);
    assert_true(runner > 0);
    return runner;
}

DAEMON_TEST(a_runner_that_gets_no_time_to_make_way_is_killed_and_its_run_goes_on)
{
    add_classifier(d, "m");
    const char *run = start_endless_background_run(d, "m");
    pid_t starved = find_runner(d);
    assert_int_equal(kill(starved, SIGSTOP), 0);
    ctl(d, "train", "m", "--data=random:8");
    assert_false(is_child_of(text_of(d, "/proc/%d", starved), d->pid));
    nnt_test_wait_until(is_in_state(d, run, "running", ""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(a_paused_run_has_no_runner_survives_a_crash_and_ends_with_the_same_bits),
        with_own_daemon(a_queued_run_can_be_paused_and_a_paused_one_cancelled),
        with_own_daemon(a_background_run_waits_out_the_battery_but_not_its_owner),
        with_own_daemon(a_background_run_makes_way_for_a_run_but_not_for_inference),
        with_own_daemon(a_background_run_makes_way_for_a_long_evaluation),
        with_own_daemon(an_idle_daemon_stays_for_a_run_that_will_go_on_by_itself),
        with_own_daemon(a_runner_that_gets_no_time_to_make_way_is_killed_and_its_run_goes_on),
        with_own_daemon(a_background_run_gives_its_memory_to_inference),
        with_own_daemon(every_thread_of_a_background_runner_is_idle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SIGKILL at random moments under mixed load: all that was acknowledged stays, and nothing else.
 * usage: test_soak_kills [KILLS [SEED]] */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/io.h"
#include "tests/soak/gauges.h"
#include "tests/soak/roles.h"
#include "tests/support/test.h"

enum {
    LONGEST_DELAY_MICROSECONDS = 120 * 1000,
    LONGEST_TURN_SECONDS = 1,
    LONGEST_START_MICROSECONDS = 15 * 1000,
    KILLS_PER_SPELL = 20, /* Every second spell is left to background runs. */
    LONG_STEPS_PER_KILL = 200,
    STEADY_KILLS = 200, /* Trends over fewer mean nothing. */
    /* What the keepers' models may happen to take, and the records of the journal's appends. */
    DISK_SLACK_KIB = 6 << 10,
};

static const soak_role *const roles[] = {
    &soak_replacer,   &soak_long_trainer, &soak_background_trainer,
    &soak_trainer,    &soak_keeper,       &soak_appender,
    &soak_appender,   &soak_asker,        &soak_capped_appender,
    &soak_bulk_asker, &soak_watcher,      &soak_quitter,
    &soak_deaf,
};

static soak_crowd crowd = {.pace = 0.02, .expects_kills = true};
static uint64_t n_kills;
static soak_series disk_kib;

static struct {
    unsigned working;
    unsigned starting;
    unsigned runners;
} killed;

/* The descriptor keeps to one process, even if that ends and another gets its id. The long run's
 * runner is spared, since a run fails with its runner. */
static bool kill_a_runner(uint64_t *random)
{
    pid_t runners[SOAK_MAX_CHILDREN];
    size_t count = soak_list_children(crowd.daemon->pid, runners);
    if (count == 0)
        return false;
    pid_t pid = runners[soak_random_below(random, (unsigned)count)];
    NNT_AUTO_CLOSE int fd = pidfd_open(pid, 0);
    if (fd < 0 || !soak_is_child(pid, crowd.daemon->pid) || soak_has_open(pid, SOAK_LONG_DATA_FILE))
        return false;
    return pidfd_send_signal(fd, SIGKILL, NULL, 0) == 0;
}

/* A start has the last crash to clear up. */
static void kill_a_start(uint64_t *random)
{
    nnt_test_daemon *daemon = crowd.daemon;
    nnt_test_process process =
        nnt_test_spawn(daemon, NNT_TEST_ARGV("nntd", "--socket", daemon->socket, "--state-dir",
                                             daemon->state_dir));
    usleep(soak_random_below(random, LONGEST_START_MICROSECONDS));
    assert_int_equal(kill(process.pid, SIGKILL), 0);
    assert_int_equal(nnt_test_finish(daemon, process).status, 128 + SIGKILL);
}

static unsigned count_kills(void)
{
    return killed.working + killed.starting + killed.runners;
}

static void kill_something(uint64_t *random)
{
    unsigned choice = soak_random_below(random, 10);
    if (choice < 3 && kill_a_runner(random)) {
        killed.runners++;
        return;
    }
    nnt_test_daemon_kill(crowd.daemon);
    killed.working++;
    if (choice >= 8 && count_kills() < n_kills) {
        kill_a_start(random);
        killed.starting++;
    }
    soak_crowd_restart_daemon(&crowd);
}

/* Waiting for a turn keeps work going on a slow machine, where each kill would come too soon. */
static void await_a_moment(uint64_t *random)
{
    const soak_client *client = &crowd.clients[soak_random_below(random, NNT_COUNT(roles))];
    unsigned n_turns = client->n_turns;
    double until_seconds = nnt_clock_seconds() + LONGEST_TURN_SECONDS;
    nnt_test_wait_until(client->n_turns != n_turns || nnt_clock_seconds() > until_seconds);
    usleep(soak_random_below(random, LONGEST_DELAY_MICROSECONDS));
}

/* Without the journal, which grows by design. */
static double measure_disk_kib(void)
{
    return soak_disk_kib(crowd.daemon, ".") + soak_disk_kib(crowd.daemon, "staging");
}

TEST(kills_lose_nothing_that_was_acknowledged)
{
    crowd.long_steps = n_kills * LONG_STEPS_PER_KILL;
    soak_crowd_prepare(&crowd);
    double start_seconds = nnt_clock_seconds();
    soak_crowd_start(&crowd, roles, NNT_COUNT(roles), NNT_COUNT(roles), NNT_COUNT(roles));
    uint64_t random = crowd.seed;
    while (count_kills() < n_kills && !crowd.has_failed) {
        crowd.is_quiet = count_kills() / KILLS_PER_SPELL % 2;
        await_a_moment(&random);
        kill_something(&random);
        assert_true(soak_series_add(&disk_kib, measure_disk_kib()));
    }
    soak_crowd_check_store(&crowd);
    soak_crowd_finish(&crowd);
    soak_crowd_check_store(&crowd);
    nnt_test_wait_until(soak_count_files(crowd.daemon, "staging") == 0);
    assert_int_equal(soak_count_files(crowd.daemon, "datasets"), SOAK_N_DATASETS);

    printf("%u kills in %.0f s, with seed %" PRIu64 ": %u of the daemon at work, %u as it started, "
           "%u of runners\n",
           count_kills(), nnt_clock_seconds() - start_seconds, crowd.seed, killed.working,
           killed.starting, killed.runners);
    soak_crowd_print(&crowd);
    printf("one long run lived through %u restarts\n", crowd.most_restarts_of_a_run);
    printf("the store takes %.0f KiB once the models are removed\n", measure_disk_kib());
    if (n_kills >= STEADY_KILLS)
        assert_true(soak_series_report(&disk_kib, "KiB of disk", DISK_SLACK_KIB));
}

static int clear(void **state)
{
    (void)state;
    soak_crowd_clear(&crowd);
    free(disk_kib.values);
    return 0;
}

int main(int argc, char **argv)
{
    n_kills = soak_argument(argc, argv, 1, 6);
    crowd.seed = soak_argument(argc, argv, 2, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(kills_lose_nothing_that_was_acknowledged, clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

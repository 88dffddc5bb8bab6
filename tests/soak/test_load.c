/* Many clients at once, some of them rude: no wrong answer, no stalled neighbour, no leak.
 * usage: test_soak_load [SECONDS [CLIENTS [SEED]]] */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/daemon/wire.h"
#include "tests/soak/gauges.h"
#include "tests/soak/known.h"
#include "tests/soak/roles.h"

enum {
    FULL_CROWD = 200,     /* A smaller one pauses less, and so asks for as much. */
    STEADY_SECONDS = 120, /* A shorter campaign is all warming up, and its trends mean nothing. */
    STALL_MS = 5000,
    IDLE_HEAP_MIB = 8,
    SAMPLE_MICROSECONDS = 100 * 1000,
    LEAST_SAMPLES = 4,
};

typedef struct {
    const char *name;
    double (*read)(pid_t pid);
    double slack;
    bool returns_to_idle;
    double idle;
    soak_series series;
} gauge;

static double read_memory(pid_t pid)
{
    return (double)process_figure(pid, "VmRSS");
}

static double read_threads(pid_t pid)
{
    return (double)process_figure(pid, "Threads");
}

static double read_descriptors(pid_t pid)
{
    return (double)soak_count_descriptors(pid);
}

static double read_runners(pid_t pid)
{
    return (double)soak_count_children(pid);
}

/* The slack is for what the clients that do not read happen to be holding. */
static gauge gauges[] = {
    {"resident KiB", read_memory, .slack = 4096},
    {"descriptors", read_descriptors, .slack = 20, .returns_to_idle = true},
    {"threads", read_threads, .slack = 0, .returns_to_idle = true},
    {"runners", read_runners, .slack = 8, .returns_to_idle = true},
};

static soak_crowd crowd;
static uint64_t seconds;
static size_t n_clients;
static soak_series inference_waits_ms;
static soak_series store_waits_ms;

/* Two well-behaved clients time their requests. They are the same user as all the rest, so the
 * store takes their requests in order of arrival, and does not favour them. */

static int note_wait(soak_series *waits_ms, double start_seconds, nnt_error *err)
{
    bool added = soak_series_add(waits_ms, 1000 * (nnt_clock_seconds() - start_seconds));
    return added ? 0 : nnt_fail_memory(err);
}

static int time_inference(soak_client *client, nnt_error *err)
{
    double start_seconds = nnt_clock_seconds();
    unsigned version;
    NNT_TRY(soak_known_infer(client, SOAK_FIXED, SOAK_WIDE, 1, &version, err));
    NNT_TRY(note_wait(&inference_waits_ms, start_seconds, err));
    return version == 1 ? 0 : soak_wrong(err, "the fixed model has changed");
}

static int time_store(soak_client *client, nnt_error *err)
{
    double start_seconds = nnt_clock_seconds();
    NNT_TRY(nnt_model_show(client->nnt, SOAK_FIXED, NULL, err));
    return note_wait(&store_waits_ms, start_seconds, err);
}

static const soak_role asking_neighbour = {"asking neighbour", 50, .turn = time_inference};
static const soak_role showing_neighbour = {"showing neighbour", 50, .turn = time_store};

enum {
    N_SINGLE_ROLES = 3
};

static const soak_role *const roles[] = {
    &asking_neighbour,     &showing_neighbour, &soak_replacer, &soak_asker,      &soak_appender,
    &soak_quitter,         &soak_deaf,         &soak_trainer,  &soak_bulk_asker, &soak_keeper,
    &soak_capped_appender, &soak_watcher,      &soak_asker,    &soak_appender,   &soak_quitter,
    &soak_asker,           &soak_deaf,         &soak_asker,    &soak_bulk_asker, &soak_appender,
    &soak_quitter,         &soak_asker,        &soak_appender,
};

static void sample_until_the_end(void)
{
    double end_seconds = nnt_clock_seconds() + (double)seconds;
    for (size_t n = 0; n < LEAST_SAMPLES || nnt_clock_seconds() < end_seconds; n++) {
        if (crowd.has_failed)
            return;
        usleep(SAMPLE_MICROSECONDS);
        for (gauge *each = gauges; each < gauges + NNT_COUNT(gauges); each++)
            assert_true(soak_series_add(&each->series, each->read(crowd.daemon->pid)));
    }
}

static bool is_idle(void)
{
    for (const gauge *each = gauges; each < gauges + NNT_COUNT(gauges); each++) {
        if (each->returns_to_idle && each->read(crowd.daemon->pid) > each->idle)
            return false;
    }
    return soak_count_files(crowd.daemon, "staging") == 0;
}

static bool report_gauges(void)
{
    bool is_flat = true;
    for (const gauge *each = gauges; each < gauges + NNT_COUNT(gauges); each++) {
        is_flat &= soak_series_report(&each->series, each->name, each->slack);
        printf("    idle before %.0f, and after %.0f\n", each->idle, each->read(crowd.daemon->pid));
    }
    return is_flat;
}

/* Gives the worst. */
static double report_waits(const soak_series *waits_ms, const char *what)
{
    size_t count = waits_ms->count;
    double worst_ms = soak_series_quantile(waits_ms, 0, count, 1);
    printf("a neighbour's %zu waits for %s: median %.2f ms, 99th percentile %.1f, worst %.0f\n",
           count, what, soak_series_quantile(waits_ms, 0, count, 0.5),
           soak_series_quantile(waits_ms, 0, count, 0.99), worst_ms);
    return worst_ms;
}

TEST(a_crowd_gets_right_answers_and_leaves_nothing_behind)
{
    crowd.pace = (double)n_clients / FULL_CROWD;
    soak_crowd_prepare(&crowd);
    nnt_test_wait_until(soak_count_children(crowd.daemon->pid) == 0);
    for (gauge *each = gauges; each < gauges + NNT_COUNT(gauges); each++)
        each->idle = each->read(crowd.daemon->pid);

    soak_crowd_start(&crowd, roles, NNT_COUNT(roles), N_SINGLE_ROLES, n_clients);
    sample_until_the_end();
    soak_crowd_finish(&crowd);
    nnt_test_wait_until(is_idle());

    printf("%zu clients for %" PRIu64 " s, with seed %" PRIu64 "\n", n_clients, seconds,
           crowd.seed);
    soak_crowd_print(&crowd);
    double worst_inference_ms = report_waits(&inference_waits_ms, "an inference");
    double worst_store_ms = report_waits(&store_waits_ms, "the store");
    bool is_flat = report_gauges();
    assert_memory_under(crowd.daemon->pid, "RssAnon", IDLE_HEAP_MIB);
    /* Last, since SQLite keeps the descriptor of a check for the next one. */
    soak_crowd_check_store(&crowd);
    if (seconds >= STEADY_SECONDS) {
        assert_true(is_flat);
        assert_true(worst_inference_ms < STALL_MS && worst_store_ms < STALL_MS);
    }
}

static int clear(void **state)
{
    (void)state;
    soak_crowd_clear(&crowd);
    for (size_t i = 0; i < NNT_COUNT(gauges); i++)
        free(gauges[i].series.values);
    free(inference_waits_ms.values);
    free(store_waits_ms.values);
    return 0;
}

int main(int argc, char **argv)
{
    seconds = soak_argument(argc, argv, 1, 1);
    n_clients = soak_argument(argc, argv, 2, NNT_COUNT(roles));
    crowd.seed = soak_argument(argc, argv, 3, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_crowd_gets_right_answers_and_leaves_nothing_behind, clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

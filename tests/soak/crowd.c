/* Starts, paces and ends the clients. */
#include "tests/soak/crowd.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "tests/soak/roles.h"
#include "tests/support/test.h"

enum {
    RETRY_MICROSECONDS = 8000,
    NAP_MICROSECONDS = 100 * 1000,
};

/* SplitMix64. */
unsigned soak_random_below(uint64_t *random, unsigned limit)
{
    uint64_t bits = *random += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (unsigned)((bits ^ bits >> 31) % limit);
}

uint64_t soak_argument(int argc, char **argv, int position, uint64_t otherwise)
{
    if (position >= argc)
        return otherwise;
    char *end;
    uint64_t value = strtoull(argv[position], &end, 10);
    if (*end || value == 0) {
        fprintf(stderr, "found \"%s\", expected a number above 0\n", argv[position]);
        exit(2);
    }
    return value;
}

bool soak_is_interruption(const soak_crowd *crowd, const nnt_error *failure)
{
    if (!crowd->expects_kills || failure->code == -EDOM)
        return false;
    return failure->code == -ECONNRESET || failure->code == -ECONNREFUSED ||
           strstr(failure->message, "killed by SIGKILL");
}

static void report(soak_client *client, const nnt_error *failure)
{
    fprintf(stderr, "client %u (%s), after %u restarts: %s (%s)\n", client->number,
            client->role->name, client->crowd->restarts, failure->message,
            strerrorname_np(-failure->code));
    client->crowd->has_failed = true;
    client->crowd->is_stopping = true;
}

static bool is_check_due(const soak_client *client)
{
    return client->checked_restarts != client->crowd->restarts;
}

static void rest(soak_client *client)
{
    double mean_microseconds = 1000.0 * client->role->pause_ms * client->crowd->pace;
    unsigned left = soak_random_below(&client->random, (unsigned)(2 * mean_microseconds) + 1);
    unsigned longest = client->crowd->expects_kills ? RETRY_MICROSECONDS : NAP_MICROSECONDS;
    while (left > 0 && !client->crowd->is_stopping && !is_check_due(client)) {
        unsigned nap = left < longest ? left : longest;
        usleep(nap);
        left -= nap;
    }
}

static int check(soak_client *client, nnt_error *err)
{
    unsigned restarts = client->crowd->restarts;
    if (client->role->check) {
        NNT_TRY(client->role->check(client, err));
        soak_count(client, SOAK_CHECKS, 1);
    }
    client->checked_restarts = restarts;
    return 0;
}

static int take_turns(soak_client *client, nnt_error *err)
{
    bool is_unsure = false;
    do {
        int rc = is_unsure || is_check_due(client) ? check(client, err) : 0;
        if (rc == 0) {
            is_unsure = false;
            rc = client->role->turn(client, err);
            soak_count(client, SOAK_INTERRUPTIONS, rc < 0 && rc != -ECONNREFUSED);
        }
        if (rc == 0) {
            client->n_turns++;
            rest(client);
            continue;
        }
        if (!soak_is_interruption(client->crowd, err))
            return rc;
        is_unsure = true;
        usleep(RETRY_MICROSECONDS);
    } while (!client->crowd->is_stopping);
    return 0;
}

static int live(soak_client *client, nnt_error *err)
{
    NNT_TRY(take_turns(client, err));
    if (client->crowd->has_failed)
        return 0;
    NNT_TRY(check(client, err));
    return client->role->leave ? client->role->leave(client, err) : 0;
}

static void *run_client(void *context)
{
    nnt_error err;
    if (live(context, &err) < 0)
        report(context, &err);
    return NULL;
}

/* A call that is never answered must fail the campaign, not hang it. */
static nnt_client *connect_to(const nnt_test_daemon *daemon)
{
    nnt_client *nnt;
    nnt_error err;
    assert_ok(nnt_connect_with(daemon->socket,
                               NNT_OPTIONS("timeout_ms=100000", "reconnect_seconds=0"), &nnt, &err),
              err);
    return nnt;
}

void soak_crowd_prepare(soak_crowd *crowd)
{
    crowd->daemon = nnt_test_daemon_new();
    nnt_test_daemon_start(crowd->daemon);
    crowd->nnt = connect_to(crowd->daemon);
    /* In this order, which gives their datasets' files the names in roles.h. */
    soak_prepare_journal(crowd);
    soak_prepare_training(crowd);
    soak_prepare_models(crowd);
}

void soak_crowd_start(soak_crowd *crowd, const soak_role *const *roles, size_t n_roles,
                      size_t n_single, size_t n_clients)
{
    nnt_region *region = &crowd->daemon->region;
    crowd->clients = nnt_region_alloc(region, n_clients, sizeof *crowd->clients);
    assert_non_null(crowd->clients);
    for (size_t i = 0; i < n_clients; i++) {
        soak_client *client = &crowd->clients[i];
        client->crowd = crowd;
        client->role = roles[i < n_single ? i : n_single + (i - n_single) % (n_roles - n_single)];
        client->number = (unsigned)i;
        client->nnt = connect_to(crowd->daemon);
        client->state = nnt_region_alloc(region, 1, client->role->state_bytes + 1);
        client->random = crowd->seed << 32 | i;
        assert_non_null(client->state);
        assert_int_equal(pthread_create(&client->thread, NULL, run_client, client), 0);
        crowd->n_clients++;
    }
}

static bool have_all_checked(const soak_crowd *crowd)
{
    for (size_t i = 0; i < crowd->n_clients; i++) {
        const soak_client *client = &crowd->clients[i];
        if (client->role->check && is_check_due(client))
            return false;
    }
    return true;
}

void soak_crowd_restart_daemon(soak_crowd *crowd)
{
    crowd->restarts++;
    nnt_test_daemon_start(crowd->daemon);
    nnt_test_wait_until(crowd->has_failed || have_all_checked(crowd));
}

static void join_clients(soak_crowd *crowd)
{
    crowd->is_stopping = true;
    for (size_t i = 0; i < crowd->n_clients; i++) {
        soak_client *client = &crowd->clients[i];
        if (!client->nnt)
            continue;
        pthread_join(client->thread, NULL);
        nnt_disconnect(NNT_MOVE(client->nnt));
    }
}

static void assert_only_fixtures_remain(soak_crowd *crowd)
{
    nnt_error err;
    nnt_status_info *status;
    assert_ok(nnt_status(crowd->nnt, &status, &err), err);
    nnt_status_info seen = *status;
    nnt_free(status);
    assert_int_equal(seen.models, 0);
    assert_int_equal(seen.datasets, SOAK_N_DATASETS);
    assert_int_equal(seen.runs_running + seen.runs_queued, 0);
}

void soak_crowd_finish(soak_crowd *crowd)
{
    join_clients(crowd);
    if (crowd->has_failed)
        fail_msg("a client met the fault above, with seed %" PRIu64, crowd->seed);
    soak_audit_journal(crowd);

    static const char *const fixtures[] = {SOAK_FIXED, SOAK_CHANGING, SOAK_UNTRAINED};
    nnt_error err;
    for (size_t i = 0; i < NNT_COUNT(fixtures); i++)
        assert_ok(nnt_model_remove(crowd->nnt, fixtures[i], &err), err);
    assert_only_fixtures_remain(crowd);
}

void soak_crowd_check_store(soak_crowd *crowd)
{
    nnt_test_outcome checked = nnt_test_run(crowd->daemon, "nntctl", "check");
    if (checked.status != 0)
        fail_msg("nntctl check: %s%s", checked.out, checked.err);
}

void soak_crowd_print(const soak_crowd *crowd)
{
    static const char *const names[SOAK_N_TALLIES] = {
        [SOAK_ANSWERS] = "inferences with the right answer",
        [SOAK_SAMPLES] = "samples appended, each there once",
        [SOAK_MODELS] = "models added",
        [SOAK_WEIGHTS] = "weights replaced or restored",
        [SOAK_EXPORTS] = "exports with the right bytes",
        [SOAK_RUNS] = "short runs with the same bits",
        [SOAK_LONG_RUNS] = "long runs with the same bits",
        [SOAK_SAVES] = "checkpoints saved",
        [SOAK_PROMOTIONS] = "promotions",
        [SOAK_REMOVALS] = "removals",
        [SOAK_WATCHES] = "watches of others' runs",
        [SOAK_HANGUPS] = "abrupt disconnections",
        [SOAK_UNREAD] = "requests whose replies were never read",
        [SOAK_INTERRUPTIONS] = "turns cut short by a kill",
        [SOAK_CHECKS] = "checks of what was acknowledged",
    };
    for (size_t i = 0; i < SOAK_N_TALLIES; i++) {
        if (crowd->tallies[i])
            printf("%10" PRIu64 " %s\n", crowd->tallies[i], names[i]);
    }
}

void soak_crowd_clear(soak_crowd *crowd)
{
    crowd->has_failed = true;
    join_clients(crowd);
    nnt_disconnect(crowd->nnt);
    nnt_test_daemon_free(crowd->daemon);
}

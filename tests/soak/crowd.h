/* Clients of one daemon, each on a thread of its own, that check all that they are told. */
#pragma once

#include <nnt/nnt.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"
#include "tests/support/daemon.h"

typedef struct soak_client soak_client;

/* Never a code of the daemon's, so that a wrong answer cannot pass for an interruption. */
#define soak_wrong(err, ...) nnt_fail((err), -EDOM, __VA_ARGS__)

/* What a client does. Any failure that a kill does not explain fails the campaign. */
typedef struct {
    const char *name;
    unsigned pause_ms; /* Between turns, on average, at a pace of 1. */
    size_t state_bytes;
    int (*turn)(soak_client *client, nnt_error *err);
    /* Compares the daemon's state with what was acknowledged, and learns what came of a request
     * that was cut short. It follows each kill of the daemon and each interruption. May be NULL. */
    int (*check)(soak_client *client, nnt_error *err);
    /* Lets go of all that the client holds or has stored, once the kills are over. May be NULL. */
    int (*leave)(soak_client *client, nnt_error *err);
} soak_role;

typedef enum {
    SOAK_ANSWERS,
    SOAK_SAMPLES,
    SOAK_MODELS,
    SOAK_WEIGHTS,
    SOAK_EXPORTS,
    SOAK_RUNS,
    SOAK_LONG_RUNS,
    SOAK_SAVES,
    SOAK_PROMOTIONS,
    SOAK_REMOVALS,
    SOAK_WATCHES,
    SOAK_HANGUPS,
    SOAK_UNREAD,
    SOAK_INTERRUPTIONS,
    SOAK_CHECKS,
    SOAK_N_TALLIES,
} soak_tally;

typedef struct {
    const void *data;
    size_t size_bytes;
} soak_bytes;

typedef struct {
    /* Set before the start. */
    nnt_test_daemon *daemon;
    nnt_client *nnt; /* The campaign's own. */
    uint64_t seed;
    double pace; /* Multiplies every pause. */
    bool expects_kills;
    uint64_t long_steps;
    soak_bytes short_result; /* The weights with which undisturbed runs end. */
    soak_bytes long_result;

    atomic_uint restarts;
    atomic_bool is_quiet; /* Foreground runs make way, since background runs wait for that. */
    atomic_uint acknowledged_version; /* Of SOAK_CHANGING. */
    atomic_uint attempted_version;
    _Atomic uint64_t newest_run;
    atomic_uint most_restarts_of_a_run;
    _Atomic uint64_t tallies[SOAK_N_TALLIES];

    atomic_bool is_stopping;
    atomic_bool has_failed;
    soak_client *clients;
    size_t n_clients;
} soak_crowd;

struct soak_client {
    soak_crowd *crowd;
    const soak_role *role;
    unsigned number;
    nnt_client *nnt;
    void *state; /* The role's, zeroed at first. */
    uint64_t random;
    pthread_t thread;
    atomic_uint checked_restarts;
    atomic_uint n_turns; /* That it has completed. */
};

/* These fail the running test, so only its own thread may call them. */

/* Starts a daemon, and stores in it what all clients rely on. */
void soak_crowd_prepare(soak_crowd *crowd);

/* The first `n_single` roles get one client each, and the others share the rest in turn. */
void soak_crowd_start(soak_crowd *crowd, const soak_role *const *roles, size_t n_roles,
                      size_t n_single, size_t n_clients);

/* Starts the daemon again, and waits until every client has checked it. */
void soak_crowd_restart_daemon(soak_crowd *crowd);

/* Ends the clients, audits the journal, and expects that nothing else of theirs is left. */
void soak_crowd_finish(soak_crowd *crowd);

/* Expects `nntctl check` to find no damage. */
void soak_crowd_check_store(soak_crowd *crowd);

void soak_crowd_print(const soak_crowd *crowd);
void soak_crowd_clear(soak_crowd *crowd);

/* For any thread. */

unsigned soak_random_below(uint64_t *random, unsigned limit);

/* Whether a kill explains this failure. */
bool soak_is_interruption(const soak_crowd *crowd, const nnt_error *failure);

static inline void soak_count(soak_client *client, soak_tally tally, uint64_t amount)
{
    /* Any stronger order would hide races in libnnt from the thread sanitizer. */
    atomic_fetch_add_explicit(&client->crowd->tallies[tally], amount, memory_order_relaxed);
}

/* A program's argument as a number, or `otherwise` if it was not given. */
uint64_t soak_argument(int argc, char **argv, int position, uint64_t otherwise);

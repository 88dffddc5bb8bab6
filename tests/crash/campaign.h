/* Records a workload on the real daemon, and restarts the daemon on what power cuts would leave.
 *
 * After each restart the folder must pass `nntctl check`, have no flaw, and hold exactly what it
 * held at the last reply before the cut or at the next one. Runs are first left to finish, which
 * must give the same bits.
 *
 * NNT_POWER_CUTS=N cuts at every moment, losing all that was not synced and also in N seeded ways.
 * It also kills the daemon before each sync, and cuts during its recovery.
 * Without it there is a cut at each reply, and a few others. NNT_SEED varies both. */
#pragma once

#include <stdbool.h>

#include "tests/crash/history.h"

enum {
    MAX_STEPS = 32
};

typedef struct {
    size_t moment;
    const char *command;
    const char *contents;
} acknowledgement;

typedef struct {
    nnt_test_daemon *daemon;
    history history;
    bool has_endless_run; /* Restarts then do not wait for runs. */
    acknowledgement steps[MAX_STEPS];
    size_t n_steps;
} campaign;

/* A cmocka fixture. The daemon has not started, and nothing is recorded yet. */
int campaign_setup(void **state);
int campaign_teardown(void **state);

/* Starts the daemon on whatever is in its state folder, and records it from then on. */
void campaign_begin(campaign *c);

/* Runs nntctl, which must succeed and change what is stored. */
void campaign_step(campaign *c, const char *const *argv);
#define step(c, ...) campaign_step((c), NNT_TEST_ARGV("nntctl", __VA_ARGS__))

/* Stops the daemon and tries the cuts. Describes the first that ends badly, or gives NULL. */
const char *campaign_find_loss(campaign *c);

/* The same, for cuts during recovery from a kill just before the last step's first sync. */
const char *campaign_find_loss_after_kill(campaign *c);

/* Of all campaigns so far. */
void campaign_print_totals(void);

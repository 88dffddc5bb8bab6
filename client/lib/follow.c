/* Turns a watch of a run into progress, end-of-epoch and stop callbacks. */
#include <inttypes.h>

#include "client/lib/fiber.h"
#include "client/lib/watch.h"

typedef struct {
    nnt_client *client;
    nnt_run_callbacks callbacks;
    void *context;

    const nnt_run_info *run;
    /* What the callbacks have been told. A watch's epochs only ever grow at their end. */
    size_t n_epochs;
    nnt_run_state state;
    uint64_t steps;
    bool wants_stop;
} follower;

static void tell_epoch(void *context)
{
    follower *self = context;
    self->callbacks.epoch(self->context, self->run, self->run->epochs[self->n_epochs++]);
}

static void tell_progress(void *context)
{
    follower *self = context;
    self->state = self->run->state;
    self->steps = self->run->steps;
    self->callbacks.progress(self->context, self->run);
}

static void ask_whether_to_stop(void *context)
{
    follower *self = context;
    self->wants_stop = self->callbacks.stop(self->context, self->run);
}

/* One callback may cancel the call, and then no other follows. */
static int call_back(nnt_fiber_fn *function, follower *self, nnt_error *err)
{
    NNT_TRY(nnt_check_interruption(err));
    nnt_call_outside_fiber(function, self);
    return 0;
}

static int observe(void *context, const nnt_run_info *run, nnt_error *err)
{
    follower *self = context;
    self->run = run;
    while (self->callbacks.epoch && self->n_epochs < run->n_epochs)
        NNT_TRY(call_back(tell_epoch, self, err));
    if (self->callbacks.progress && (run->state != self->state || run->steps != self->steps))
        NNT_TRY(call_back(tell_progress, self, err));
    if (nnt_run_has_ended(run))
        return 0;
    if (self->callbacks.stop && !self->wants_stop)
        NNT_TRY(call_back(ask_whether_to_stop, self, err));
    if (!self->wants_stop)
        return 0;
    /* Cancelling twice does no harm, so if the daemon is away the next tick tries again. */
    int rc = nnt_run_cancel(self->client, run->id, NULL, err);
    return nnt_is_daemon_away(rc) ? 0 : rc;
}

/* Chooses as the daemon does for a run that is done. A background run's result must not get past
 * the comparison with the current weights, so it is left alone. */
static int keep_what_was_learnt(nnt_client *client, const nnt_run_info *run, nnt_error *err)
{
    bool takes_best = run->keep_best && run->best_checkpoint;
    uint64_t result = takes_best ? run->best_checkpoint : run->checkpoint;
    if (run->state != NNT_RUN_CANCELLED || run->background || !result)
        return 0;
    int rc = nnt_checkpoint_restore(client, run->model, result, NULL, err);
    if (rc < 0)
        return nnt_fail_within(err, rc,
                               "run %" PRIu64 " has stopped, but its checkpoint %" PRIu64
                               " was not made current",
                               run->id, result);
    return 0;
}

int nnt_run_follow(nnt_client *client, uint64_t id, const nnt_run_callbacks *callbacks,
                   void *context, nnt_run_info **run, nnt_error *err)
{
    follower self = {.client = client, .context = context};
    if (callbacks)
        self.callbacks = *callbacks;
    nnt_observer observer = {observe, &self, .wants_ticks = self.callbacks.stop != NULL};
    NNT_AUTO_RESULT nnt_run_info *ended = NULL;
    NNT_TRY(nnt_watch(client, id, observer, &ended, err));
    if (self.wants_stop)
        NNT_TRY(keep_what_was_learnt(client, ended, err));
    if (run)
        *run = NNT_MOVE(ended);
    return 0;
}

/* Trains a model from a poll() loop that is never blocked, and stops it once the loss is low.
 *
 *     cc event_loop.c $(pkg-config --cflags --libs nnt) -o event_loop
 *     ./event_loop MODEL data=DATASET epochs=1000
 */
#include <inttypes.h>
#include <nnt/nnt.h>
#include <poll.h>
#include <stdio.h>

#define LOW_LOSS 0.2

typedef struct {
    nnt_loop *loop;
    uint64_t id;
    nnt_run_info *run;
    bool is_good_enough;
    nnt_error err;
} app;

static void on_epoch(void *context, const nnt_run_info *run, const nnt_epoch_info *epoch)
{
    app *self = context;
    printf("run %" PRIu64 ", epoch %" PRIu64 ": loss %.3f\n", run->id, epoch->epoch,
           epoch->train->loss);
    self->is_good_enough = epoch->train->loss < LOW_LOSS;
}

static bool should_stop(void *context, const nnt_run_info *run)
{
    (void)run;
    return ((app *)context)->is_good_enough;
}

static void on_ended(void *context, const nnt_error *failure)
{
    app *self = context;
    if (failure)
        self->err = *failure;
    else
        printf("the run is %s\n", nnt_run_state_string(self->run->state));
    nnt_free(self->run);
}

static void on_started(void *context, const nnt_error *failure)
{
    static const nnt_run_callbacks callbacks = {.epoch = on_epoch, .stop = should_stop};
    app *self = context;
    if (failure)
        self->err = *failure;
    else
        nnt_run_follow_async(self->loop, self->id, &callbacks, &self->run, on_ended, self, NULL,
                             &self->err);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: %s MODEL [OPTION...]\n", argv[0]);
        return 2;
    }
    app self = {0};
    nnt_client *nnt = NULL;
    if (nnt_connect(NULL, &nnt, &self.err) == 0 && nnt_loop_new(nnt, &self.loop, &self.err) == 0)
        nnt_train_async(self.loop, argv[1], (nnt_options)&argv[2], &self.id, on_started, &self,
                        NULL, &self.err);

    while (self.err.code == 0 && nnt_loop_pending(self.loop) > 0) {
        /* The app's own descriptors would be polled here too. */
        poll(&(struct pollfd){.fd = nnt_loop_fd(self.loop), .events = POLLIN}, 1, -1);
        nnt_loop_dispatch(self.loop, &self.err);
    }
    if (self.err.code)
        fprintf(stderr, "%s: %s\n", argv[0], self.err.message);
    nnt_loop_free(self.loop);
    nnt_disconnect(nnt);
    return self.err.code != 0;
}

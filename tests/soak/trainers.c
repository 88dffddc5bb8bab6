/* Clients that go round in laps: copy a model, train it, compare its weights with those of an
 * undisturbed run, and remove it. */
#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "tests/soak/known.h"
#include "tests/soak/roles.h"
#include "tests/support/test.h"

typedef enum {
    ABSENT,
    COPIED,
    TRAINING,
    ENDED,
} stage;

typedef struct {
    stage acknowledged;
    stage attempted; /* Differs only while the outcome of a request is unknown. */
    char model[32];
    unsigned n_laps;
    uint64_t checkpoint; /* The current one: the copy's, and then the run's result. */
    uint64_t run;
    uint64_t saved; /* The latest checkpoint that was saved on request, or 0. */
    unsigned restarts_at_start;
} trainer;

static bool is_long(const soak_client *client)
{
    return client->role == &soak_long_trainer;
}

static bool is_background(const soak_client *client)
{
    return client->role == &soak_background_trainer;
}

static int start_run(const soak_client *client, const char *model, uint64_t *run, nnt_error *err)
{
    static const char long_data[] = "data=" SOAK_LONG_DATA;
    char steps[32];
    snprintf(steps, sizeof steps, "steps=%" PRIu64, client->crowd->long_steps);
    if (is_long(client))
        return nnt_train(
            client->nnt, model,
            NNT_OPTIONS(long_data, steps, "checkpoint_every=500", "seed=1", "threads=1"), run, err);
    return nnt_train(client->nnt, model,
                     NNT_OPTIONS("data=" SOAK_SHORT_DATA, "valid=" SOAK_SHORT_DATA, "steps=64",
                                 "checkpoint_every=24", "keep_best=false", "seed=1", "threads=2",
                                 is_background(client) ? "background=true" : "background=false"),
                     run, err);
}

static int find_current(soak_client *client, const char *name, uint64_t *checkpoint, nnt_error *err)
{
    nnt_model_info *model;
    NNT_TRY(nnt_model_show(client->nnt, name, &model, err));
    *checkpoint = model->checkpoint;
    nnt_free(model);
    return 0;
}

static int copy(soak_client *client, trainer *self, nnt_error *err)
{
    snprintf(self->model, sizeof self->model, "trained-%u-%u", client->number, self->n_laps++);
    self->saved = 0;
    self->attempted = COPIED;
    return nnt_model_copy(client->nnt, SOAK_UNTRAINED, self->model, NULL, err);
}

static int train(soak_client *client, trainer *self, nnt_error *err)
{
    if (client->crowd->is_quiet && !is_background(client))
        return 0;
    NNT_TRY(find_current(client, self->model, &self->checkpoint, err));
    self->restarts_at_start = client->crowd->restarts;
    self->attempted = TRAINING;
    NNT_TRY(start_run(client, self->model, &self->run, err));
    if (!is_long(client) && !is_background(client))
        client->crowd->newest_run = self->run;
    return 0;
}

static int expect_same_bits(soak_client *client, const trainer *self, nnt_error *err)
{
    soak_bytes expected =
        is_long(client) ? client->crowd->long_result : client->crowd->short_result;
    NNT_AUTO_FREE void *found = nnt_calloc(1, expected.size_bytes);
    if (!found)
        return nnt_fail_memory(err);
    NNT_TRY(soak_export(client, self->model, found, expected.size_bytes, err));
    if (memcmp(found, expected.data, expected.size_bytes) != 0)
        return soak_wrong(err, "run %" PRIu64 " ended with other bits", self->run);
    return 0;
}

static int take_result(soak_client *client, trainer *self, const nnt_run_info *run, nnt_error *err)
{
    soak_crowd *crowd = client->crowd;
    if (is_background(client) && !(run->verdict && run->verdict->promoted))
        return soak_wrong(err, "run %" PRIu64 " was not promoted", run->id);
    NNT_TRY(expect_same_bits(client, self, err));
    NNT_TRY(find_current(client, self->model, &self->checkpoint, err));
    soak_count(client,
               is_long(client)         ? SOAK_LONG_RUNS
               : is_background(client) ? SOAK_PROMOTIONS
                                       : SOAK_RUNS,
               1);
    unsigned restarts = crowd->restarts - self->restarts_at_start;
    if (is_long(client) && restarts > crowd->most_restarts_of_a_run)
        crowd->most_restarts_of_a_run = restarts;
    return 0;
}

/* Only the loss of its own runner may fail a run, and the long run's is spared. */
static int take_end(soak_client *client, trainer *self, const nnt_run_info *run, nnt_error *err)
{
    nnt_error failure;
    nnt_error_set(&failure, -EIO, "%s", run->reason);
    if (run->state == NNT_RUN_DONE)
        NNT_TRY(take_result(client, self, run, err));
    else if (is_long(client) || !soak_is_interruption(client->crowd, &failure))
        return soak_wrong(err, "run %" PRIu64 " is %s: %s", run->id,
                          nnt_run_state_string(run->state), run->reason);
    self->attempted = ENDED;
    return 0;
}

static int save(soak_client *client, trainer *self, nnt_error *err)
{
    nnt_checkpoint_info *checkpoint;
    NNT_TRY(nnt_checkpoint_save(client->nnt, self->run, &checkpoint, err));
    uint64_t older = self->saved;
    self->saved = checkpoint->id;
    nnt_free(checkpoint);
    soak_count(client, SOAK_SAVES, 1);
    return older && older != self->saved ? nnt_checkpoint_remove(client->nnt, older, err) : 0;
}

/* The run may end at any moment, and these requests are then refused. */
static int steer(soak_client *client, trainer *self, nnt_run_state state, nnt_error *err)
{
    int rc;
    if (client->crowd->is_quiet)
        rc = nnt_run_pause(client->nnt, self->run, NULL, err);
    else if (state != NNT_RUN_RUNNING)
        rc = nnt_run_resume(client->nnt, self->run, NULL, err);
    else
        rc = save(client, self, err);
    return rc == -EALREADY ? 0 : rc;
}

static void free_run(nnt_run_info **run)
{
    nnt_free(*run);
}

#define AUTO_RUN __attribute__((cleanup(free_run)))

static int look(soak_client *client, trainer *self, bool waits, nnt_error *err)
{
    AUTO_RUN nnt_run_info *run = NULL;
    NNT_TRY((waits ? nnt_run_wait : nnt_run_show)(client->nnt, self->run, &run, err));
    if (run->state >= NNT_RUN_DONE)
        return take_end(client, self, run, err);
    return is_long(client) ? steer(client, self, run->state, err) : 0;
}

static int follow(soak_client *client, trainer *self, nnt_error *err)
{
    return look(client, self, !is_long(client) && !is_background(client), err);
}

static int discard(soak_client *client, trainer *self, nnt_error *err)
{
    self->attempted = ABSENT;
    NNT_TRY(nnt_model_remove(client->nnt, self->model, err));
    soak_count(client, SOAK_REMOVALS, 1);
    return 0;
}

static int go_on(soak_client *client, nnt_error *err)
{
    static int (*const steps[])(soak_client *, trainer *, nnt_error *) = {
        [ABSENT] = copy, [COPIED] = train, [TRAINING] = follow, [ENDED] = discard};
    trainer *self = client->state;
    NNT_TRY(steps[self->acknowledged](client, self, err));
    self->acknowledged = self->attempted;
    return 0;
}

/* Until its run is done a model keeps its weights, and from then on it has the result. */
static int find_stage(soak_client *client, trainer *self, stage *found, nnt_error *err)
{
    uint64_t current;
    *found = ABSENT;
    int rc = self->model[0] ? find_current(client, self->model, &current, err) : -ENOENT;
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    nnt_run_list *runs;
    NNT_TRY(nnt_list_runs(client->nnt, self->model, &runs, err));
    size_t count = runs->count;
    nnt_run_info run = count ? *runs->items[0] : (nnt_run_info){0};
    nnt_free(runs);

    *found = COPIED;
    if (count == 0)
        return 0;
    if (count > 1 || (self->acknowledged != COPIED && run.id != self->run))
        return soak_wrong(err, "%s has a run that nobody asked for", self->model);
    self->run = run.id;
    bool has_ended = self->acknowledged == ENDED && run.state >= NNT_RUN_DONE;
    *found = has_ended ? ENDED : TRAINING;
    if (current != self->checkpoint && (has_ended || run.state != NNT_RUN_DONE))
        return soak_wrong(err, "%s has checkpoint %" PRIu64 ", expected %" PRIu64, self->model,
                          current, self->checkpoint);
    return 0;
}

/* Reading verifies each chunk's checksum. */
static int check_saved(soak_client *client, const trainer *self, nnt_error *err)
{
    char option[48];
    snprintf(option, sizeof option, "checkpoint=%" PRIu64, self->saved);
    __attribute__((cleanup(nnt_tensor_clear))) nnt_tensor values = {0};
    return nnt_variable_read(client->nnt, self->model, "hidden:weight", NNT_OPTIONS(option),
                             &values, err);
}

static int check(soak_client *client, nnt_error *err)
{
    trainer *self = client->state;
    stage found;
    NNT_TRY(find_stage(client, self, &found, err));
    if (found != self->acknowledged && found != self->attempted)
        return soak_wrong(err, "%s is at stage %d, expected %d or %d", self->model, found,
                          self->acknowledged, self->attempted);
    self->acknowledged = found;
    self->attempted = found;
    return found != ABSENT && self->saved ? check_saved(client, self, err) : 0;
}

/* A background run is not waited for, since it gets only the time that nothing else wants. */
static int leave(soak_client *client, nnt_error *err)
{
    trainer *self = client->state;
    if (self->acknowledged == TRAINING) {
        int rc = (is_background(client) ? nnt_run_cancel : nnt_run_resume)(client->nnt, self->run,
                                                                           NULL, err);
        if (rc < 0 && rc != -EALREADY)
            return rc;
        if (!is_background(client))
            NNT_TRY(look(client, self, true, err));
    }
    return self->acknowledged == ABSENT ? 0 : discard(client, self, err);
}

const soak_role soak_trainer = {"trainer", 1000, sizeof(trainer), go_on, check, leave};
const soak_role soak_long_trainer = {"long trainer", 1000, sizeof(trainer), go_on, check, leave};
const soak_role soak_background_trainer = {
    "background trainer", 500, sizeof(trainer), go_on, check, leave};

/* Its owner may remove the run, with its model, at any moment after its end. */
static int watch(soak_client *client, nnt_error *err)
{
    uint64_t id = client->crowd->newest_run;
    AUTO_RUN nnt_run_info *run = NULL;
    int rc = id ? nnt_run_wait(client->nnt, id, &run, err) : -ENOENT;
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    if (run->id != id || run->state < NNT_RUN_DONE ||
        (run->state == NNT_RUN_DONE && run->steps != run->total_steps))
        return soak_wrong(err, "the watch of run %" PRIu64 " ended before the run", id);
    soak_count(client, SOAK_WATCHES, 1);
    return 0;
}

const soak_role soak_watcher = {"watcher", 500, .turn = watch};

static soak_bytes train_undisturbed(soak_crowd *crowd, const soak_role *role)
{
    soak_client client = {.crowd = crowd, .role = role, .nnt = crowd->nnt};
    const char *path = nnt_test_path(crowd->daemon, "undisturbed.bin");
    uint64_t id = 0;
    AUTO_RUN nnt_run_info *run = NULL;
    nnt_error err;
    assert_ok(nnt_model_copy(crowd->nnt, SOAK_UNTRAINED, "undisturbed", NULL, &err), err);
    assert_ok(start_run(&client, "undisturbed", &id, &err), err);
    assert_ok(nnt_run_wait(crowd->nnt, id, &run, &err), err);
    assert_int_equal(run->state, NNT_RUN_DONE);
    assert_ok(nnt_model_export(crowd->nnt, "undisturbed", path, NULL, &err), err);
    assert_ok(nnt_model_remove(crowd->nnt, "undisturbed", &err), err);
    soak_bytes result;
    result.data = nnt_test_read(crowd->daemon, path, &result.size_bytes);
    return result;
}

/* Adam, dropout and shuffling each have state that a restart must bring back. */
void soak_prepare_training(soak_crowd *crowd)
{
    const char *path =
        nnt_test_write_text(crowd->daemon, "untrained.ini",
                            "[model]\ntype = NeuralNetwork\nloss = mse\nbatch_size = 16\n"
                            "[optimizer]\ntype = adam\nlearning_rate = 0.001\n"
                            "[in]\ntype = input\ninput_shape = 1:1:32\n"
                            "[hidden]\ntype = fully_connected\nunit = 64\nactivation = tanh\n"
                            "[drop]\ntype = dropout\ndropout_rate = 0.1\n"
                            "[out]\ntype = fully_connected\nunit = 4\n");
    nnt_options fitted = NNT_OPTIONS("model=" SOAK_UNTRAINED, "seed=1");
    nnt_error err;
    assert_ok(nnt_model_add(crowd->nnt, SOAK_UNTRAINED, path, NNT_OPTIONS("seed=1"), NULL, &err),
              err);
    assert_ok(nnt_dataset_add(crowd->nnt, SOAK_LONG_DATA, "random:5000", fitted, NULL, &err), err);
    assert_ok(nnt_dataset_add(crowd->nnt, SOAK_SHORT_DATA, "random:256", fitted, NULL, &err), err);
    crowd->short_result = train_undisturbed(crowd, &soak_trainer);
    if (crowd->long_steps)
        crowd->long_result = train_undisturbed(crowd, &soak_long_trainer);
}

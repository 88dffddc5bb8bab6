/* The progress, end-of-epoch and stop callbacks of a run, blocking and not. */
#include "tests/client/served.h"

#define ENDLESS_EPOCHS                                                                             \
    "data=random:4000", "epochs=1000000", "threads=1", "batch_size=1",                             \
        "learningratescheduler.learning_rate=0.001"

typedef struct {
    outcome end; /* First, so that record_outcome() shares the context. */
    uint64_t epochs;
    uint64_t steps;
    nnt_run_state state;
    uint64_t stop_at_epoch;
    int stops;
    uint64_t call_to_cancel;
} audience;

static void on_progress(void *context, const nnt_run_info *run)
{
    audience *self = context;
    assert_true(run->steps != self->steps || run->state != self->state);
    self->steps = run->steps;
    self->state = run->state;
}

static void on_epoch(void *context, const nnt_run_info *run, const nnt_epoch_info *epoch)
{
    audience *self = context;
    assert_string_equal(run->model, "m");
    assert_int_equal(epoch->epoch, ++self->epochs);
    if (self->call_to_cancel)
        assert_ok(nnt_loop_cancel(loop, self->call_to_cancel, &err), err);
}

static bool should_stop(void *context, const nnt_run_info *run)
{
    (void)run;
    audience *self = context;
    self->stops += self->stop_at_epoch && self->epochs >= self->stop_at_epoch;
    return self->stops > 0;
}

static const nnt_run_callbacks callbacks = {on_progress, on_epoch, should_stop};

static uint64_t train(nnt_options options)
{
    uint64_t id = 0;
    assert_ok(nnt_train(nnt, "m", options, &id, &err), err);
    return id;
}

TEST(every_epoch_and_the_end_are_reported)
{
    audience seen = {0};
    uint64_t id = train(NNT_OPTIONS("data=random:8", "epochs=7"));
    assert_ok(nnt_run_follow(nnt, id, &callbacks, &seen, NULL, &err), err);
    assert_int_equal(seen.epochs, 7);
    assert_int_equal(seen.steps, 14);
    assert_int_equal(seen.state, NNT_RUN_DONE);
}

static uint64_t current_checkpoint(void)
{
    nnt_variable_list *variables;
    assert_ok(nnt_list_variables(nnt, "m", NULL, &variables, &err), err);
    uint64_t checkpoint = variables->checkpoint;
    nnt_free(variables);
    return checkpoint;
}

static nnt_run_info *stop_after_two_epochs(nnt_options options)
{
    audience seen = {.stop_at_epoch = 2};
    nnt_run_info *run;
    assert_ok(nnt_run_follow(nnt, train(options), &callbacks, &seen, &run, &err), err);
    assert_int_equal(run->state, NNT_RUN_CANCELLED);
    assert_int_equal(seen.stops, 1);
    assert_int_equal(seen.epochs, run->n_epochs);
    return run;
}

TEST(the_stop_callback_ends_the_training_and_keeps_what_was_learnt)
{
    nnt_run_info *run = stop_after_two_epochs(NNT_OPTIONS(ENDLESS_EPOCHS));
    assert_int_equal(current_checkpoint(), run->checkpoint);
    nnt_free(run);

    run = stop_after_two_epochs(NNT_OPTIONS(ENDLESS_EPOCHS, "valid=random:8", "keep_best=true"));
    assert_int_equal(current_checkpoint(), run->best_checkpoint);
    nnt_free(run);
}

TEST(stopping_a_background_run_leaves_the_weights_alone)
{
    uint64_t before = current_checkpoint();
    nnt_free(
        stop_after_two_epochs(NNT_OPTIONS(ENDLESS_EPOCHS, "valid=random:8", "background=true")));
    assert_int_equal(current_checkpoint(), before);
}

static void await_more_epochs(const audience *seen)
{
    for (uint64_t wanted = seen->epochs + 2; seen->epochs < wanted && !seen->end.times;)
        dispatch_once();
    assert_string_equal(seen->end.failure.message, "");
}

TEST(restarts_neither_lose_nor_repeat_an_epoch)
{
    audience seen = {0};
    nnt_run_info *run;
    uint64_t id = train(NNT_OPTIONS(ENDLESS_EPOCHS));
    assert_ok(nnt_run_follow_async(loop, id, &callbacks, &run, record_outcome, &seen, NULL, &err),
              err);
    await_more_epochs(&seen);
    nnt_test_daemon_kill(server);
    dispatch_what_is_ready();
    nnt_test_daemon_start(server);
    await_more_epochs(&seen);

    /* The wish to stop comes while there is no daemon to hear it. */
    nnt_test_daemon_stop(server);
    seen.stop_at_epoch = 1;
    while (seen.stops == 0)
        dispatch_once();
    nnt_test_daemon_start(server);
    dispatch_all();
    assert_string_equal(seen.end.failure.message, "");
    assert_int_equal(run->state, NNT_RUN_CANCELLED);
    assert_int_equal(seen.epochs, run->n_epochs);
    nnt_free(run);
}

TEST(cancelling_the_call_leaves_the_run_going)
{
    audience seen = {0};
    uint64_t id = train(NNT_OPTIONS(ENDLESS_EPOCHS));
    assert_ok(nnt_run_follow_async(loop, id, &callbacks, NULL, record_outcome, &seen,
                                   &seen.call_to_cancel, &err),
              err);
    dispatch_all();
    assert_int_equal(seen.end.failure.code, -ECANCELED);
    assert_int_equal(seen.epochs, 1);

    nnt_run_info *run;
    assert_ok(nnt_run_show(nnt, id, &run, &err), err);
    assert_int_equal(run->state, NNT_RUN_RUNNING);
    nnt_free(run);
    assert_ok(nnt_run_cancel_async(loop, id, &run, NULL, NULL, NULL, &err), err);
    dispatch_all();
    assert_int_equal(run->state, NNT_RUN_CANCELLED);
    nnt_free(run);
}

TEST(the_example_stops_its_run_once_the_loss_is_low)
{
    nnt_test_outcome ran =
        nnt_test_run(server, "train_and_infer", NNT_TEST_DATA "/../../examples/quadrants.ini");
    assert_int_equal(ran.status, 0);
    ran = nnt_test_run(server, "event_loop", "quadrants", "data=points", "epochs=1000000");
    assert_int_equal(ran.status, 0);
    assert_contains(ran.out, ": loss 0.");
    assert_contains(ran.out, "the run is cancelled");

    ran = nnt_test_run(server, "event_loop", "absent");
    assert_int_equal(ran.status, 1);
    assert_contains(ran.err, "absent");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVED(every_epoch_and_the_end_are_reported),
        SERVED(the_stop_callback_ends_the_training_and_keeps_what_was_learnt),
        SERVED(stopping_a_background_run_leaves_the_weights_alone),
        SERVED(restarts_neither_lose_nor_repeat_an_epoch),
        SERVED(cancelling_the_call_leaves_the_run_going),
        SERVED(the_example_stops_its_run_once_the_loss_is_low),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

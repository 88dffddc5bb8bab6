/* One real user cannot keep another waiting. */
#include "daemon/bounds.h"
#include "tests/users/guests.h"

static void a_user_with_every_run_slot_makes_way_and_then_goes_on(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, NULL);
    int alice = open_as(daemon, ALICE);
    int bob = open_as(daemon, BOB);
    add_model(alice, "m", 4, 1);
    add_model(bob, "m", 4, 1);
    uint64_t runs[NNT_MAX_RUNNING_RUNS];
    for (size_t i = 0; i < NNT_COUNT(runs); i++) {
        char *name = nnt_region_format(&daemon->region, "m%zu", i);
        wire_call(alice, REQUEST(MODEL_COPY, PB(ModelCopy, model_copy, .from = "m", .to = name)));
        runs[i] = start_run(alice, name, RANDOM(ENDLESS), ENDLESS);
    }

    train_briefly(bob, "m");
    nnt_test_wait_until(wire_status(alice)->runs_running == NNT_COUNT(runs));
    assert_int_not_equal(show_run(alice, runs[NNT_COUNT(runs) - 1])->checkpoint, 0);
}

static void a_user_with_all_the_memory_for_runs_makes_way_and_then_goes_on(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, NULL);
    int alice = open_as(daemon, ALICE);
    add_model(alice, "m", 4, 1);
    add_model(open_as(daemon, BOB), "m", 4, 1);
    size_t least_bytes = least_bytes_to_train(alice, "m");
    nnt_test_daemon_stop(daemon);

    /* Runs get three quarters: room for two of these, but not for three. */
    share_daemon(state, nnt_region_format(&daemon->region, "--memory=%zu", least_bytes * 10 / 3));
    alice = open_as(daemon, ALICE);
    wire_call(alice, REQUEST(MODEL_COPY, PB(ModelCopy, model_copy, .from = "m", .to = "n")));
    start_run(alice, "m", RANDOM(ENDLESS), ENDLESS);
    uint64_t younger = start_run(alice, "n", RANDOM(ENDLESS), ENDLESS);
    assert_int_equal(wire_status(alice)->runs_running, 2);

    train_briefly(open_as(daemon, BOB), "m");
    nnt_test_wait_until(wire_status(alice)->runs_running == 2);
    assert_int_not_equal(show_run(alice, younger)->checkpoint, 0);
}

static void a_user_with_endless_evaluations_keeps_nobody_waiting(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, NULL);
    int alice = open_as(daemon, ALICE);
    add_model(alice, "m", 4, 1);
    Nnt__Pb__Eval *endless = PB(Eval, eval, .model = "m", .data = RANDOM(ENDLESS));
    for (int i = 0; i < 2 * NNT_MAX_SHORT_JOBS; i++)
        wire_send(open_as(daemon, ALICE), REQUEST(EVAL, endless));
    nnt_test_wait_until(wire_status(alice)->runners > NNT_MAX_SHORT_JOBS);

    add_model(open_as(daemon, BOB), "m", 4, 1);
    assert_int_equal(wire_status(alice)->runners, NNT_MAX_SHORT_JOBS + 1);
}

static void users_have_warm_runners_of_their_own(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, NULL);
    int alice = open_as(daemon, ALICE);
    int bob = open_as(daemon, BOB);
    add_model(alice, "m", 4, 1);
    add_model(bob, "m", 4, 2);
    float output = infer(alice, "m");
    assert_true(infer(bob, "m") != output);

    for (int i = 0; i < NNT_MAX_WARM_MODELS; i++) {
        char *name = nnt_region_format(&daemon->region, "m%d", i);
        wire_call(bob, REQUEST(MODEL_COPY, PB(ModelCopy, model_copy, .from = "m", .to = name)));
        infer(bob, name);
    }
    wire_call(bob, REQUEST(MODEL_REMOVE, NAME("m")));
    nnt_test_wait_until(wire_status(bob)->runners == NNT_MAX_WARM_MODELS);
    assert_int_equal(wire_status(alice)->runners, 1);
    assert_true(infer(alice, "m") == output);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GUEST_TEST(a_user_with_every_run_slot_makes_way_and_then_goes_on),
        GUEST_TEST(a_user_with_all_the_memory_for_runs_makes_way_and_then_goes_on),
        GUEST_TEST(a_user_with_endless_evaluations_keeps_nobody_waiting),
        GUEST_TEST(users_have_warm_runners_of_their_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Real users copy what an administrator has published. */
#include "tests/users/guests.h"

enum {
    UNITS = 2048, /* 2 MiB, which is more than the quota of those who copy it. */
};

#define PUBLISH(from, to)                                                                          \
    REQUEST(MODEL_PUBLISH, PB(ModelPublish, model_publish, .model = (from), .name = (to)))
#define COPY(source, target)                                                                       \
    REQUEST(MODEL_COPY, PB(ModelCopy, model_copy, .from = (source), .to = (target),                \
                           .has_published = true, .published = true))

static void a_copy_is_free_trains_within_a_small_quota_and_outlasts_the_original(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, NULL);
    add_model(open_as(daemon, ADMIN), "m", UNITS, 1);
    nnt_test_daemon_stop(daemon);
    share_daemon(state, "--user-disk=100K");
    int admin = open_as(daemon, ADMIN);
    int alice = open_as(daemon, ALICE);
    int bob = open_as(daemon, BOB);
    float output = infer(admin, "m");
    wire_call(admin, PUBLISH("m", "base"));
    wire_expect_refusal(admin, PUBLISH("m", "base"), EEXIST, "published model named \"base\"");

    const Nnt__Pb__Models *published = wire_call(alice, REQUEST(PUBLISHED_LIST, EMPTY))->models;
    assert_int_equal(published->n_models, 1);
    assert_string_equal(published->models[0]->name, "base");
    wire_call(alice, COPY("base", "mine"));
    wire_call(bob, COPY("base", "mine"));
    assert_int_equal(wire_status(alice)->stored_bytes, 0);

    wire_call(admin, REQUEST(MODEL_UNPUBLISH, NAME("base")));
    wire_call(admin, REQUEST(MODEL_REMOVE, NAME("m")));
    wire_expect_refusal(bob, COPY("base", "late"), ENOENT, "no published model named \"base\"");

    train_briefly(alice, "mine");
    assert_in_range(wire_status(alice)->stored_bytes, 1, 9 * KIB);
    assert_true(infer(alice, "mine") != output);
    assert_true(infer(bob, "mine") == output);

    wire_call(alice, REQUEST(MODEL_REMOVE, NAME("mine")));
    wire_call(bob, REQUEST(MODEL_REMOVE, NAME("mine")));
    nnt_test_wait_until(wire_status(admin)->stored_bytes == 0);
}

static void what_the_publisher_does_later_is_not_published(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, NULL);
    int admin = open_as(daemon, ADMIN);
    int alice = open_as(daemon, ALICE);
    add_model(admin, "m", 4, 1);
    float output = infer(admin, "m");
    wire_call(admin, PUBLISH("m", NULL));
    train_briefly(admin, "m");
    wire_call(alice, COPY("m", "m"));
    assert_true(infer(alice, "m") == output);
    assert_true(infer(admin, "m") != output);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GUEST_TEST(a_copy_is_free_trains_within_a_small_quota_and_outlasts_the_original),
        GUEST_TEST(what_the_publisher_does_later_is_not_published),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

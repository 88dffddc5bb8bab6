/* Each quota holds one real user back, and leaves another alone. */
#include <sys/socket.h>

#include "daemon/bounds.h"
#include "tests/users/guests.h"

#define CREATE NNT__PB__DATASET_OPEN__MODE__CREATE

static void models_and_datasets_share_the_disk_quota(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, "--user-disk=1M");
    int alice = open_as(daemon, ALICE);
    int bob = open_as(daemon, BOB);
    add_model(alice, "m", 500, 1);
    add_dataset(alice, "d", CREATE, 400);
    uint64_t stored_bytes = wire_status(alice)->stored_bytes;
    assert_in_range(stored_bytes, 900 * KIB, MIB);

    wire_expect_refusal(alice, model_request("n", 500, 2), EDQUOT, "disk quota of 1 MiB");
    wire_expect_refusal(alice, model_request("n", 3000, 2), EDQUOT, "disk quota of 1 MiB");
    assert_int_equal(wire_status(alice)->stored_bytes, stored_bytes);
    add_model(bob, "n", 500, 2);

    wire_call(alice, REQUEST(DATASET_REMOVE, NAME("d")));
    add_model(alice, "n", 500, 2);
}

static void uploads_count_until_they_end(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, "--user-disk=1M");
    int first = open_as(daemon, ALICE);
    int second = open_as(daemon, ALICE);
    uint64_t file = wire_call(first, REQUEST(UPLOAD_OPEN, EMPTY))->upload->id;
    wire_call(first, write_request(file, 800));
    assert_in_range(wire_status(second)->staged_bytes, 800 * KIB, MIB);

    uint64_t samples = wire_call(second, dataset_request("d", CREATE))->upload->id;
    wire_expect_refusal(second, write_request(samples, 800), EDQUOT, "disk quota");
    add_dataset(open_as(daemon, BOB), "d", CREATE, 800);

    shutdown(first, SHUT_RDWR);
    nnt_test_wait_until(wire_status(second)->staged_bytes == 0);
    add_dataset(second, "d", CREATE, 800);
    assert_int_equal(wire_status(second)->staged_bytes, 0);
}

static void a_user_beyond_the_quota_can_still_use_and_remove_things(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, NULL);
    int alice = open_as(daemon, ALICE);
    uint64_t first = add_model(alice, "m", 500, 1);
    train_briefly(alice, "m");
    add_dataset(alice, "d", CREATE, 100);
    nnt_test_daemon_stop(daemon);
    share_daemon(state, "--user-disk=64K");
    alice = open_as(daemon, ALICE);
    float output = infer(alice, "m");

    uint64_t run = start_run(alice, "m", RANDOM(2), 2);
    const Nnt__Pb__Run *ended = last_reply(alice, REQUEST(RUN_WATCH, ID(run)))->run;
    assert_int_equal(ended->state, NNT__PB__RUN__STATE__FAILED);
    assert_contains(ended->reason, "disk quota");
    assert_true(infer(alice, "m") == output);

    wire_call(alice, REQUEST(CHECKPOINT_REMOVE, ID(first)));
    wire_call(alice, REQUEST(DATASET_REMOVE, NAME("d")));
    wire_call(alice, REQUEST(MODEL_REMOVE, NAME("m")));
    nnt_test_wait_until(wire_status(alice)->stored_bytes == 0);
}

static void a_users_swap_files_share_the_disk_quota(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, "--user-disk=12M");
    int alice = open_as(daemon, ALICE);
    int bob = open_as(daemon, BOB);
    /* Two layers of 4 MiB, which take turns in memory. */
    Nnt__Pb__ModelAdd add = *model_request("m", 4096, 1)->model_add;
    add.settings = (char *[]){"head.unit=256", "base.trainable=true"};
    add.n_settings = 2;
    wire_call(alice, REQUEST(MODEL_ADD, &add));
    wire_call(bob, REQUEST(MODEL_ADD, &add));
    wire_call(alice, REQUEST(MODEL_COPY, PB(ModelCopy, model_copy, .from = "m", .to = "n")));
    Nnt__Pb__Train *swapping = PB(Train, train, .model = "m", .data = RANDOM(ENDLESS));
    NNT_PB_SET(swapping, budget_bytes, least_bytes_to_train(alice, "m"));
    uint64_t first = wire_call(alice, REQUEST(TRAIN, swapping))->run->id;
    wire_call(bob, REQUEST(TRAIN, swapping));

    swapping->model = "n";
    wire_expect_refusal(alice, REQUEST(TRAIN, swapping), EDQUOT, "your other jobs swap");
    wire_call(alice, REQUEST(RUN_CANCEL, ID(first)));
    last_reply(alice, REQUEST(RUN_WATCH, ID(first)));
    wire_call(alice, REQUEST(TRAIN, swapping));
}

/* Adds the models "m" and "n" for both users, and restarts with a quota within which one
 * of them trains, but not two. */
static nnt_test_daemon *share_scarce_memory(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, NULL);
    uint64_t least_bytes = 0;
    for (uid_t user = ALICE; user <= BOB; user++) {
        int fd = open_as(daemon, user);
        add_model(fd, "m", 4, 1);
        wire_call(fd, REQUEST(MODEL_COPY, PB(ModelCopy, model_copy, .from = "m", .to = "n")));
        least_bytes = least_bytes_to_train(fd, "m");
    }
    nnt_test_daemon_stop(daemon);
    size_t size_bytes = least_bytes * 7 / 4;
    return share_daemon(state, nnt_region_format(&daemon->region, "--user-memory=%zu", size_bytes));
}

static void a_users_runners_share_the_memory_quota(void **state)
{
    nnt_test_daemon *daemon = share_scarce_memory(state);
    int alice = open_as(daemon, ALICE);
    uint64_t first = start_run(alice, "m", RANDOM(ENDLESS), ENDLESS);
    uint64_t second = start_run(alice, "n", RANDOM(2), 2);
    assert_int_equal(show_run(alice, second)->state, NNT__PB__RUN__STATE__QUEUED);
    assert_contains(show_run(alice, second)->reason, "your quota");
    const Nnt__Pb__Status *status = wire_status(alice);
    assert_in_range(status->reserved_bytes, 1, status->memory_quota_bytes);

    train_briefly(open_as(daemon, BOB), "m");
    wire_call(alice, REQUEST(RUN_CANCEL, ID(first)));
    assert_int_equal(last_reply(alice, REQUEST(RUN_WATCH, ID(second)))->run->state,
                     NNT__PB__RUN__STATE__DONE);
}

static void a_job_that_can_never_fit_the_memory_quota_is_refused(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, "--user-memory=1M");
    wire_expect_refusal(open_as(daemon, ALICE), model_request("m", 4, 1), EDQUOT,
                        "your quota is 1 MiB");
}

static void connections_beyond_the_quota_are_refused(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, "--user-connections=2");
    int first = open_as(daemon, ALICE);
    int second = open_as(daemon, ALICE);
    wire_expect_error(connect_as(daemon, ALICE), EBUSY, "you already have 2 connections");
    open_as(daemon, BOB);

    shutdown(first, SHUT_RDWR);
    nnt_test_wait_until(wire_status(second)->connections == 1);
    open_as(daemon, ALICE);
}

static void without_quotas_nobody_takes_every_connection(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, NULL);
    int admin = open_as(daemon, ADMIN);
    for (size_t i = 0; i < NNT_MAX_CONNECTIONS / 2; i++)
        connect_as(daemon, ALICE);
    wire_expect_error(connect_as(daemon, ALICE), EBUSY, "your quota");
    nnt_test_wait_until(wire_status(admin)->connections == 1 + NNT_MAX_CONNECTIONS / 2);

    for (size_t i = 1; i < NNT_MAX_CONNECTIONS / 2; i++)
        connect_as(daemon, ADMIN);
    wire_expect_error(connect_as(daemon, ADMIN), EBUSY, "the daemon already has");
    open_as(daemon, BOB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GUEST_TEST(models_and_datasets_share_the_disk_quota),
        GUEST_TEST(uploads_count_until_they_end),
        GUEST_TEST(a_user_beyond_the_quota_can_still_use_and_remove_things),
        GUEST_TEST(a_users_swap_files_share_the_disk_quota),
        GUEST_TEST(a_users_runners_share_the_memory_quota),
        GUEST_TEST(a_job_that_can_never_fit_the_memory_quota_is_refused),
        GUEST_TEST(connections_beyond_the_quota_are_refused),
        GUEST_TEST(without_quotas_nobody_takes_every_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

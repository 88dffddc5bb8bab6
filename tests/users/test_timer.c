/* The request that the system's timer makes, on a daemon with several users' orders. */
#include "tests/users/guests.h"

static void add_due_order(int fd)
{
    add_model(fd, "m", 4, 1);
    add_dataset(fd, "d", NNT__PB__DATASET_OPEN__MODE__CREATE, 40);
    Nnt__Pb__Train *train = PB(Train, train, .model = "m", .data = DATASET("d"));
    wire_call(fd, REQUEST(TUNE_ADD, PB(TuneAdd, tune_add, .name = "o", .train = train)));
}

static void an_administrator_starts_everyones_orders_but_sees_none(void **state)
{
    nnt_test_daemon *daemon = share_daemon(state, "--poll-interval=3600");
    int alice = open_as(daemon, ALICE);
    int admin = open_as(daemon, ADMIN);
    add_due_order(alice);
    add_due_order(open_as(daemon, BOB));

    assert_int_equal(wire_call(admin, REQUEST(TUNE_RUN, PB(TuneRun, tune_run, )))->orders->started,
                     0);
    Nnt__Pb__TuneRun *everyone = PB(TuneRun, tune_run, .has_all_users = true, .all_users = true);
    const Nnt__Pb__TuneOrders *reply = wire_call(admin, REQUEST(TUNE_RUN, everyone))->orders;
    assert_int_equal(reply->started, 2);
    assert_int_equal(reply->n_orders, 0);
    assert_int_equal(wire_call(alice, REQUEST(TUNE_SHOW, NAME("o")))->order->new_samples, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GUEST_TEST(an_administrator_starts_everyones_orders_but_sees_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

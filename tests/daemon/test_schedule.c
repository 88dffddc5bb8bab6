/* The scheduling policy, without processes. */
#include "tests/support/test.h"

#include "base/alloc.h"
#include "daemon/schedule.h"

#define RUN(name, ...)                                                                             \
    {                                                                                              \
        .kind = NNT_WORK_RUN, .model = (name), __VA_ARGS__                                         \
    }
#define SHORT(whose, ...)                                                                          \
    {                                                                                              \
        .kind = NNT_WORK_SHORT, .client = (whose), __VA_ARGS__                                     \
    }
#define BACKGROUND(name, ...)                                                                      \
    {                                                                                              \
        .kind = NNT_WORK_BACKGROUND, .model = (name), __VA_ARGS__                                  \
    }
#define ACTIVE .state = NNT_WORK_ACTIVE, .can_yield = true, .started_ms = TURN_BEGAN_MS
#define WAITING .state = NNT_WORK_WAITING

enum {
    TURN_BEGAN_MS = 100
};

static const int alice;
static const int bob;

/* `expected` has a letter for each verdict: Go, Yield, or wait for the Model, a Slot, the Client
 * or the Foreground. */
static void assert_verdicts(nnt_work *work, const char *expected)
{
    static const char letters[] = {
        [NNT_VERDICT_GO] = 'G',
        [NNT_VERDICT_WAIT_FOR_MODEL] = 'M',
        [NNT_VERDICT_WAIT_FOR_SLOT] = 'S',
        [NNT_VERDICT_WAIT_FOR_CLIENT] = 'C',
        [NNT_VERDICT_WAIT_FOR_FOREGROUND] = 'F',
        [NNT_VERDICT_YIELD] = 'Y',
    };
    size_t count = strlen(expected);
    for (size_t i = 0; i + 1 < count; i++)
        work[i].next = &work[i + 1];
    nnt_schedule(work, (nnt_slots){.runs = 2, .short_jobs = 2, .background_runs = 1},
                 TURN_BEGAN_MS);

    char verdicts[16] = "";
    for (size_t i = 0; i < count; i++)
        verdicts[i] = letters[work[i].verdict];
    assert_string_equal(verdicts, expected);
}

TEST(a_model_has_one_run_at_a_time)
{
    nnt_work work[] = {RUN("a", WAITING), RUN("a", WAITING), RUN("b", WAITING)};
    assert_verdicts(work, "GMG");
    assert_ptr_equal(work[1].blocker, &work[0]);
}

TEST(a_started_run_keeps_its_model_from_an_older_one)
{
    nnt_work work[] = {RUN("a", WAITING), RUN("a", ACTIVE)};
    assert_verdicts(work, "MG");
    assert_ptr_equal(work[0].blocker, &work[1]);
}

TEST(users_models_of_one_name_are_different_models)
{
    nnt_work work[] = {RUN("a", ACTIVE, .user = 1), RUN("a", WAITING, .user = 2)};
    assert_verdicts(work, "GG");
}

TEST(free_slots_go_to_the_oldest_runs)
{
    nnt_work work[] = {RUN("a", WAITING), RUN("b", WAITING), RUN("b", WAITING), RUN("c", ACTIVE)};
    assert_verdicts(work, "GSMG");
}

TEST(short_jobs_are_bounded_but_never_wait_for_runs)
{
    nnt_work work[] = {RUN("a", ACTIVE),       RUN("b", ACTIVE),     RUN("c", WAITING),
                       SHORT(&alice, WAITING), SHORT(&bob, WAITING), SHORT(&bob, WAITING)};
    assert_verdicts(work, "GGSGGS");
}

TEST(a_client_that_does_not_read_holds_up_only_itself)
{
    nnt_work work[] = {SHORT(&alice, .state = NNT_WORK_STALLED), SHORT(&alice, WAITING),
                       SHORT(&bob, WAITING), SHORT(&bob, WAITING)};
    assert_verdicts(work, "GCGG");
}

TEST(work_that_resumes_beyond_the_slots_goes_on)
{
    nnt_work work[] = {SHORT(&alice, ACTIVE), SHORT(&bob, ACTIVE), SHORT(&bob, ACTIVE),
                       SHORT(&alice, WAITING)};
    assert_verdicts(work, "GGGS");
}

TEST(a_free_slot_goes_to_the_user_and_then_the_client_with_fewest)
{
    nnt_work runs[] = {RUN("a", ACTIVE), RUN("b", WAITING), RUN("c", WAITING, .user = 1)};
    assert_verdicts(runs, "GSG");
    nnt_work jobs[] = {SHORT(&alice, WAITING), SHORT(&alice, WAITING), SHORT(&bob, WAITING)};
    assert_verdicts(jobs, "GSG");
}

TEST(long_short_jobs_keep_out_neither_another_client_nor_another_user)
{
    static const int carol;
    nnt_work work[] = {SHORT(&alice, .state = NNT_WORK_ACTIVE),
                       SHORT(&alice, .state = NNT_WORK_ACTIVE),
                       SHORT(&bob, WAITING),
                       SHORT(&carol, WAITING),
                       SHORT(NULL, WAITING, .user = 1),
                       SHORT(NULL, WAITING, .user = 1)};
    assert_verdicts(work, "GGGS");
    work[2].state = NNT_WORK_ACTIVE;
    assert_verdicts(work, "GGGSGS");
}

TEST(a_user_with_all_slots_gives_up_one_and_no_more)
{
    nnt_work work[] = {RUN("a", ACTIVE), RUN("b", ACTIVE), RUN("c", WAITING),
                       RUN("d", WAITING, .user = 1), RUN("e", WAITING, .user = 1)};
    assert_verdicts(work, "GYSSS");
    work[1].state = NNT_WORK_YIELDING;
    assert_verdicts(work, "GGSSS");
    work[1].state = NNT_WORK_WAITING;
    assert_verdicts(work, "GSSGS");
}

TEST(more_users_than_slots_take_turns)
{
    nnt_work work[] = {RUN("a", ACTIVE), RUN("b", WAITING), RUN("c", ACTIVE, .user = 1),
                       RUN("d", WAITING, .user = 2)};
    assert_verdicts(work, "GSGS");
    work[0].started_ms = TURN_BEGAN_MS - 1;
    assert_verdicts(work, "YSGS");
    work[0].state = NNT_WORK_WAITING;
    assert_verdicts(work, "SSGG");
}

TEST(a_run_never_yields_to_its_own_user)
{
    nnt_work work[] = {RUN("a", ACTIVE), RUN("b", ACTIVE), RUN("c", WAITING)};
    work[0].started_ms = 1;
    assert_verdicts(work, "GGS");
}

TEST(background_runs_go_one_at_a_time_and_make_way_for_any_run)
{
    nnt_work work[] = {BACKGROUND("a", ACTIVE), BACKGROUND("b", WAITING), SHORT(&bob, WAITING),
                       RUN("a", WAITING), RUN("b", WAITING)};
    assert_verdicts(work, "GSG");
    assert_verdicts(work, "YFGMG");
    work[0].state = NNT_WORK_WAITING;
    assert_verdicts(work, "FFGGG");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_has_one_run_at_a_time),
        cmocka_unit_test(a_started_run_keeps_its_model_from_an_older_one),
        cmocka_unit_test(users_models_of_one_name_are_different_models),
        cmocka_unit_test(free_slots_go_to_the_oldest_runs),
        cmocka_unit_test(short_jobs_are_bounded_but_never_wait_for_runs),
        cmocka_unit_test(a_client_that_does_not_read_holds_up_only_itself),
        cmocka_unit_test(work_that_resumes_beyond_the_slots_goes_on),
        cmocka_unit_test(a_free_slot_goes_to_the_user_and_then_the_client_with_fewest),
        cmocka_unit_test(long_short_jobs_keep_out_neither_another_client_nor_another_user),
        cmocka_unit_test(a_user_with_all_slots_gives_up_one_and_no_more),
        cmocka_unit_test(more_users_than_slots_take_turns),
        cmocka_unit_test(a_run_never_yields_to_its_own_user),
        cmocka_unit_test(background_runs_go_one_at_a_time_and_make_way_for_any_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

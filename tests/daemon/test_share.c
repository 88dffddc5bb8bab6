/* The memory policy, without processes. */
#include "tests/support/test.h"

#include "base/alloc.h"
#include "daemon/share.h"

#define CLAIM(what, how, ...)                                                                      \
    {                                                                                              \
        .kind = NNT_CLAIM_##what, .state = NNT_CLAIM_##how, __VA_ARGS__                            \
    }

/* Runs may have 750 of it. */
enum {
    ALLOWANCE = 1000
};

static void link_claims(nnt_claim *claims, size_t count)
{
    for (size_t i = 0; i < count; i++)
        claims[i].next = i + 1 < count ? &claims[i + 1] : NULL;
}

/* `expected` has a letter for each verdict: Offer, Evict, Yield, News, Memory, or a dot. */
static void assert_verdicts(nnt_claim *claims, const char *expected)
{
    static const char letters[] = {
        [NNT_SHARE_LEAVE_ALONE] = '.',     [NNT_SHARE_OFFER] = 'O', [NNT_SHARE_WAIT_FOR_NEWS] = 'N',
        [NNT_SHARE_WAIT_FOR_MEMORY] = 'M', [NNT_SHARE_EVICT] = 'E', [NNT_SHARE_YIELD] = 'Y',
    };
    size_t count = strlen(expected);
    link_claims(claims, count);
    nnt_share(claims, ALLOWANCE);

    char verdicts[16] = "";
    for (size_t i = 0; i < count; i++)
        verdicts[i] = letters[claims[i].verdict];
    assert_string_equal(verdicts, expected);
}

TEST(a_job_is_offered_what_is_left_or_its_budget)
{
    nnt_claim claims[] = {CLAIM(RUN, HELD, .held_bytes = 300),
                          CLAIM(SHORT, WAITING, .budget_bytes = 100),
                          CLAIM(RUN, WAITING, .budget_bytes = 200)};
    assert_verdicts(claims, ".OO");
    assert_int_equal(claims[1].offer_bytes, 100);
    assert_int_equal(claims[2].offer_bytes, 200);

    claims[1].budget_bytes = 5000;
    assert_verdicts(claims, ".O");
    assert_int_equal(claims[1].offer_bytes, 700);
}

TEST(an_open_offer_holds_up_others_only_until_it_lapses)
{
    nnt_claim claims[] = {CLAIM(SHORT, OFFERED, .offer_bytes = 1000), CLAIM(RUN, WAITING, )};
    assert_verdicts(claims, ".N");
    claims[0].state = NNT_CLAIM_LAPSED;
    assert_verdicts(claims, ".O");

    claims[1].state = NNT_CLAIM_OFFERED;
    assert_true(nnt_share_has_room(claims, ALLOWANCE, &claims[0], 1000));
    claims[1] = (nnt_claim)CLAIM(RUN, HELD, .held_bytes = 400);
    assert_true(nnt_share_has_room(claims, ALLOWANCE, &claims[0], 600));
    assert_false(nnt_share_has_room(claims, ALLOWANCE, &claims[0], 601));
}

TEST(runs_leave_a_share_for_inference_which_goes_first)
{
    nnt_claim alone[] = {CLAIM(RUN, WAITING, )};
    assert_verdicts(alone, "O");
    assert_int_equal(alone[0].offer_bytes, 750);

    nnt_claim claims[] = {CLAIM(RUN, HELD, .held_bytes = 750),
                          CLAIM(RUN, WAITING, .least_bytes = 50), CLAIM(SHORT, WAITING, ),
                          CLAIM(INFERENCE, WAITING, )};
    assert_verdicts(claims, ".M");
    assert_verdicts(claims, ".NNO");
    assert_int_equal(claims[3].offer_bytes, 250);
}

TEST(a_run_that_needs_the_kept_share_gets_only_its_least)
{
    nnt_claim claims[] = {CLAIM(RUN, WAITING, .least_bytes = 900)};
    assert_verdicts(claims, "O");
    assert_int_equal(claims[0].offer_bytes, 900);
}

TEST(a_job_waits_while_its_least_does_not_fit_and_smaller_ones_pass)
{
    nnt_claim claims[] = {CLAIM(RUN, HELD, .held_bytes = 500),
                          CLAIM(RUN, WAITING, .least_bytes = 251),
                          CLAIM(RUN, WAITING, .least_bytes = 250)};
    assert_verdicts(claims, ".MO");
}

TEST(a_new_job_is_tried_even_with_nothing_left_but_never_without_a_limit)
{
    nnt_claim claims[] = {CLAIM(SHORT, HELD, .held_bytes = 1000), CLAIM(RUN, WAITING, )};
    assert_verdicts(claims, ".O");
    assert_int_equal(claims[1].offer_bytes, 1);
}

TEST(idle_runners_go_only_when_their_memory_is_taken)
{
    nnt_claim claims[] = {CLAIM(INFERENCE, IDLE, .held_bytes = 300),
                          CLAIM(INFERENCE, IDLE, .held_bytes = 300), CLAIM(RUN, WAITING, )};
    assert_verdicts(claims, "..O");
    assert_int_equal(claims[2].offer_bytes, 750);
    claims[2] = (nnt_claim)CLAIM(RUN, HELD, .held_bytes = 400);
    assert_verdicts(claims, "...");
    claims[2].held_bytes = 401;
    assert_verdicts(claims, "E..");
}

TEST(an_idle_runner_that_is_sure_to_be_in_the_way_goes_first)
{
    nnt_claim claims[] = {CLAIM(INFERENCE, IDLE, .held_bytes = 600),
                          CLAIM(RUN, WAITING, .least_bytes = 500)};
    assert_verdicts(claims, "EN");
    claims[0].state = NNT_CLAIM_EVICTED;
    assert_verdicts(claims, ".N");
    assert_verdicts(&claims[1], "O");
}

TEST(a_plan_is_made_for_an_idle_daemon_and_holds_up_nobody)
{
    nnt_claim busy[] = {CLAIM(SHORT, HELD, .held_bytes = 1000), CLAIM(PLAN, WAITING, )};
    assert_verdicts(busy, ".O");
    assert_int_equal(busy[1].offer_bytes, 750);

    nnt_claim claims[] = {CLAIM(PLAN, OFFERED, .offer_bytes = 750), CLAIM(SHORT, WAITING, )};
    assert_verdicts(claims, ".O");
    assert_int_equal(claims[1].offer_bytes, 1000);
}

#define HOLDER(what, size_bytes, ...)                                                              \
    CLAIM(what, HELD, .can_yield = true, .held_bytes = (size_bytes), __VA_ARGS__)

TEST(a_users_runners_stay_within_the_quota_together)
{
    nnt_claim claims[] = {CLAIM(SHORT, HELD, .quota_bytes = 400, .held_bytes = 300),
                          CLAIM(SHORT, WAITING, .quota_bytes = 400, .least_bytes = 101),
                          CLAIM(SHORT, WAITING, .quota_bytes = 400, .user = 1)};
    assert_verdicts(claims, ".M");
    assert_verdicts(claims, ".NO");
    assert_int_equal(claims[2].offer_bytes, 400);
    claims[0].state = NNT_CLAIM_IDLE;
    assert_verdicts(claims, "EN");
}

TEST(the_user_who_has_least_is_served_first)
{
    nnt_claim claims[] = {CLAIM(SHORT, HELD, .held_bytes = 300), CLAIM(SHORT, WAITING, ),
                          CLAIM(SHORT, WAITING, .user = 1)};
    assert_verdicts(claims, ".NO");
}

TEST(a_run_yields_to_a_user_who_is_short_of_an_equal_share)
{
    nnt_claim claims[] = {HOLDER(RUN, 400, ), HOLDER(RUN, 350, ),
                          CLAIM(RUN, WAITING, .user = 1, .least_bytes = 376)};
    assert_verdicts(claims, "..M");
    claims[2].least_bytes = 100;
    assert_verdicts(claims, ".YN");
    claims[1].state = NNT_CLAIM_YIELDING;
    assert_verdicts(claims, "..N");

    /* It leaves the other user a share to come back to. */
    assert_verdicts(&claims[2], "O");
    assert_int_equal(claims[2].offer_bytes, 375);
}

TEST(no_run_yields_in_vain_or_to_its_own_user)
{
    nnt_claim own[] = {HOLDER(RUN, 750, ), CLAIM(RUN, WAITING, .least_bytes = 100)};
    assert_verdicts(own, ".M");
    nnt_claim claims[] = {HOLDER(RUN, 50, ), CLAIM(SHORT, HELD, .held_bytes = 950),
                          CLAIM(RUN, WAITING, .user = 1, .least_bytes = 100)};
    assert_verdicts(claims, "..M");
}

TEST(background_work_yields_its_memory_to_anything_else)
{
    nnt_claim claims[] = {HOLDER(BACKGROUND, 700, ), CLAIM(INFERENCE, WAITING, .least_bytes = 300)};
    assert_verdicts(claims, ".O");
    claims[1].least_bytes = 301;
    assert_verdicts(claims, "YN");
    claims[1] = (nnt_claim)CLAIM(RUN, WAITING, );
    assert_verdicts(claims, "YN");
}

TEST(background_work_takes_memory_from_nobody)
{
    nnt_claim warm[] = {CLAIM(INFERENCE, IDLE, .held_bytes = 600),
                        CLAIM(BACKGROUND, WAITING, .least_bytes = 401)};
    assert_verdicts(warm, ".M");
    nnt_claim claims[] = {CLAIM(BACKGROUND, WAITING, ), CLAIM(SHORT, HELD, .held_bytes = 600),
                          CLAIM(SHORT, WAITING, .least_bytes = 500)};
    assert_verdicts(claims, "M.M");
}

/* A simulation, in which each claim stands for a runner. */

enum {
    JOBS = 12,
    USERS = 3,
};

typedef struct {
    nnt_claim claims[JOBS];
    uint64_t least_bytes[JOBS];
    bool ended[JOBS];
    nnt_claim *list;
    unsigned short seed[3];
} world;

static uint64_t pick(world *w, uint64_t count)
{
    return (uint64_t)nrand48(w->seed) % count;
}

static void review(world *w)
{
    w->list = NULL;
    for (size_t i = JOBS; i-- > 0;) {
        if (w->ended[i])
            continue;
        w->claims[i].next = w->list;
        w->list = &w->claims[i];
    }
    nnt_share(w->list, ALLOWANCE);

    uint64_t held_bytes[USERS] = {0};
    for (nnt_claim *claim = w->list; claim; claim = claim->next) {
        if (claim->verdict == NNT_SHARE_OFFER)
            claim->state = NNT_CLAIM_OFFERED;
        if (claim->verdict == NNT_SHARE_EVICT)
            claim->state = NNT_CLAIM_EVICTED;
        if (claim->verdict == NNT_SHARE_YIELD)
            claim->state = NNT_CLAIM_YIELDING;
        if (claim->state != NNT_CLAIM_EVICTED)
            held_bytes[claim->user] += claim->held_bytes;
        assert_true(held_bytes[claim->user] <= claim->quota_bytes);
    }
    assert_true(held_bytes[0] + held_bytes[1] + held_bytes[2] <= ALLOWANCE);
}

static void answer_offer(world *w, size_t job)
{
    nnt_claim *claim = &w->claims[job];
    claim->least_bytes = w->least_bytes[job];
    claim->state = NNT_CLAIM_WAITING;
    if (claim->least_bytes > claim->offer_bytes)
        return;
    uint64_t size_bytes = claim->least_bytes + pick(w, claim->offer_bytes - claim->least_bytes + 1);
    if (!nnt_share_has_room(w->list, ALLOWANCE, claim, size_bytes))
        return;
    claim->state = NNT_CLAIM_HELD;
    claim->held_bytes = size_bytes;
}

static void advance(world *w, size_t job)
{
    nnt_claim *claim = &w->claims[job];
    if (w->ended[job])
        return;
    if (claim->state == NNT_CLAIM_OFFERED && pick(w, 3) == 0)
        claim->state = NNT_CLAIM_LAPSED;
    else if (claim->state == NNT_CLAIM_OFFERED || claim->state == NNT_CLAIM_LAPSED)
        answer_offer(w, job);
    else if (claim->state == NNT_CLAIM_HELD && claim->kind == NNT_CLAIM_INFERENCE)
        claim->state = NNT_CLAIM_IDLE;
    else if (claim->state == NNT_CLAIM_YIELDING)
        *claim = (nnt_claim){.kind = claim->kind,
                             .user = claim->user,
                             .can_yield = true,
                             .quota_bytes = claim->quota_bytes,
                             .budget_bytes = claim->budget_bytes};
    else if (claim->state == NNT_CLAIM_IDLE)
        w->ended[job] = pick(w, 10) == 0;
    else if (claim->state == NNT_CLAIM_HELD || claim->state == NNT_CLAIM_EVICTED)
        w->ended[job] = true;
}

TEST(in_any_order_of_events_the_allowance_holds_and_every_job_gets_its_turn)
{
    for (unsigned short seed = 0; seed < 200; seed++) {
        world w = {.seed = {seed, 1, 2}};
        for (size_t job = 0; job < JOBS; job++) {
            uint64_t quota_bytes = seed % 2 ? ALLOWANCE : ALLOWANCE / 2;
            w.least_bytes[job] = 1 + pick(&w, pick(&w, 2) ? quota_bytes : quota_bytes / 10);
            w.claims[job].quota_bytes = quota_bytes;
            w.claims[job].user = (uint32_t)pick(&w, 1 + seed % USERS);
            w.claims[job].kind = (nnt_claim_kind)pick(&w, NNT_CLAIM_PLAN);
            w.claims[job].can_yield = w.claims[job].kind >= NNT_CLAIM_RUN;
            w.claims[job].budget_bytes = pick(&w, 2) ? w.least_bytes[job] + pick(&w, 100) : 0;
        }
        for (size_t event = 0; event < 3000; event++) {
            review(&w);
            advance(&w, pick(&w, JOBS));
        }
        for (size_t job = 0; job < JOBS; job++)
            assert_true(w.ended[job]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_is_offered_what_is_left_or_its_budget),
        cmocka_unit_test(an_open_offer_holds_up_others_only_until_it_lapses),
        cmocka_unit_test(runs_leave_a_share_for_inference_which_goes_first),
        cmocka_unit_test(a_run_that_needs_the_kept_share_gets_only_its_least),
        cmocka_unit_test(a_job_waits_while_its_least_does_not_fit_and_smaller_ones_pass),
        cmocka_unit_test(a_new_job_is_tried_even_with_nothing_left_but_never_without_a_limit),
        cmocka_unit_test(idle_runners_go_only_when_their_memory_is_taken),
        cmocka_unit_test(an_idle_runner_that_is_sure_to_be_in_the_way_goes_first),
        cmocka_unit_test(a_plan_is_made_for_an_idle_daemon_and_holds_up_nobody),
        cmocka_unit_test(a_users_runners_stay_within_the_quota_together),
        cmocka_unit_test(the_user_who_has_least_is_served_first),
        cmocka_unit_test(a_run_yields_to_a_user_who_is_short_of_an_equal_share),
        cmocka_unit_test(no_run_yields_in_vain_or_to_its_own_user),
        cmocka_unit_test(background_work_yields_its_memory_to_anything_else),
        cmocka_unit_test(background_work_takes_memory_from_nobody),
        cmocka_unit_test(in_any_order_of_events_the_allowance_holds_and_every_job_gets_its_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

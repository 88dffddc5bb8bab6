/* Which results replace the current weights. */
#include <math.h>

#include "daemon/gate.h"
#include "tests/support/test.h"

static const nnt_stored_score ABSENT = {0};

static nnt_stored_score score(double loss, double accuracy)
{
    return (nnt_stored_score){loss, accuracy, 100};
}

static bool wins(nnt_stored_score result, nnt_stored_score current, bool by_accuracy)
{
    nnt_stored_verdict verdict = {.result.valid = result, .previous.valid = current};
    nnt_gate_decide(&verdict, (nnt_gate_rules){.by_accuracy = by_accuracy});
    assert_contains(verdict.reason, "validation");
    return verdict.promoted;
}

static bool passes_guard(nnt_stored_score result, nnt_stored_score current, bool by_accuracy)
{
    nnt_stored_verdict verdict = {
        .result = {.valid = score(0.1, 0.9), .guard = result},
        .previous = {.valid = score(0.2, 0.8), .guard = current},
    };
    nnt_gate_decide(&verdict, (nnt_gate_rules){.by_accuracy = by_accuracy, .has_guard = true});
    assert_contains(verdict.reason, verdict.promoted ? "validation" : "guard");
    return verdict.promoted;
}

static void accuracy_decides_and_the_loss_breaks_a_tie(void **state)
{
    (void)state;
    assert_true(wins(score(2, 0.9), score(1, 0.8), true));
    assert_false(wins(score(1, 0.8), score(2, 0.9), true));
    assert_true(wins(score(1, 0.9), score(2, 0.9), true));
    assert_false(wins(score(1, 0.9), score(1, 0.9), true));
}

static void without_an_accuracy_the_loss_decides(void **state)
{
    (void)state;
    assert_true(wins(score(1, 0.1), score(2, 0.9), false));
    assert_false(wins(score(2, 0.9), score(1, 0.1), false));
}

static void what_is_absent_or_not_finite_never_wins(void **state)
{
    (void)state;
    assert_false(wins(score(NAN, 1), score(1, 0), true));
    assert_false(wins(score(INFINITY, 1), score(NAN, 0), true));
    assert_false(wins(ABSENT, score(1, 0), true));
    assert_false(wins(score(1, 1), ABSENT, true));
    assert_true(wins(score(9, 0), score(NAN, 1), true));
}

static void the_guard_set_may_tie_but_not_fall(void **state)
{
    (void)state;
    assert_true(passes_guard(score(2, 0.9), score(1, 0.9), true));
    assert_false(passes_guard(score(1, 0.89), score(2, 0.9), true));
    assert_true(passes_guard(score(1, 0), score(1, 1), false));
    assert_false(passes_guard(score(1.01, 1), score(1, 0), false));
    assert_false(passes_guard(score(NAN, 1), score(1, 0), true));
    assert_false(passes_guard(ABSENT, ABSENT, true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accuracy_decides_and_the_loss_breaks_a_tie),
        cmocka_unit_test(without_an_accuracy_the_loss_decides),
        cmocka_unit_test(what_is_absent_or_not_finite_never_wins),
        cmocka_unit_test(the_guard_set_may_tie_but_not_fall),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

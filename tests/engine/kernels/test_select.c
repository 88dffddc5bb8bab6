/* Choosing the instruction set. */
#include "engine/kernels/isa.h"
#include "tests/support/test.h"

static int select_with(const char *setting, const nnt_kernels **out, nnt_error *err)
{
    assert_int_equal(setting ? setenv("NNT_ISA", setting, 1) : unsetenv("NNT_ISA"), 0);
    return nnt_kernels_select(out, err);
}

TEST(the_default_is_the_fastest_table_that_runs)
{
    size_t fastest = nnt_isa_count - 1;
    while (!nnt_isas[fastest].runs_here())
        fastest--;

    const char *unset[] = {NULL, ""};
    for (size_t i = 0; i < NNT_COUNT(unset); i++) {
        const nnt_kernels *kernels = NULL;
        nnt_error err = {0};
        assert_ok(select_with(unset[i], &kernels, &err), err);
        assert_ptr_equal(kernels, nnt_isas[fastest].kernels);
    }
}

TEST(a_named_table_is_taken_unless_the_cpu_lacks_it)
{
    for (size_t i = 0; i < nnt_isa_count; i++) {
        const char *name = nnt_isas[i].kernels->name;
        const nnt_kernels *kernels = NULL;
        nnt_error err = {0};
        int rc = select_with(name, &kernels, &err);
        if (nnt_isas[i].runs_here()) {
            assert_ok(rc, err);
            assert_ptr_equal(kernels, nnt_isas[i].kernels);
        } else {
            assert_int_equal(rc, -ENOTSUP);
            assert_contains(err.message, name);
            assert_contains(err.message, "this CPU lacks");
        }
    }
}

TEST(an_unknown_name_is_refused_with_the_choices)
{
    const nnt_kernels *kernels = NULL;
    nnt_error err = {0};
    assert_int_equal(select_with("mmx", &kernels, &err), -EINVAL);
    assert_null(kernels);
    assert_contains(err.message, "NNT_ISA is \"mmx\"");
    assert_contains(err.message, "expected one of: ref");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_is_the_fastest_table_that_runs),
        cmocka_unit_test(a_named_table_is_taken_unless_the_cpu_lacks_it),
        cmocka_unit_test(an_unknown_name_is_refused_with_the_choices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

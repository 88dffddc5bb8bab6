/* Errors, parsing, suggestions and regions. */
#include "tests/support/test.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/region.h"
#include "base/suggest.h"

TEST(context_goes_before_the_cause)
{
    nnt_error err;
    errno = ENOENT;
    assert_int_equal(nnt_fail_errno(&err, "cannot open %s", "a.ini"), -ENOENT);
    nnt_error_prefix(&err, "model \"%s\"", "m");
    assert_string_equal(err.message, "model \"m\": cannot open a.ini: No such file or directory");
    assert_int_equal(err.code, -ENOENT);
}

TEST(numbers_are_taken_whole_or_refused)
{
    uint64_t count = 0;
    double real = 0;
    assert_true(nnt_parse_u64("18446744073709551615", &count));
    assert_int_equal(count, UINT64_MAX);
    assert_false(nnt_parse_u64("18446744073709551616", &count));
    assert_false(nnt_parse_u64("-1", &count));
    assert_false(nnt_parse_u64("3x", &count));
    assert_true(nnt_parse_double("1e-7", &real));
    assert_true(real == 1e-7);
    assert_false(nnt_parse_double("0,5", &real));
    assert_false(nnt_parse_double("nan", &real));
}

static uint64_t size_or_zero(const char *text)
{
    uint64_t size_bytes;
    return nnt_parse_size(text, &size_bytes) ? size_bytes : 0;
}

TEST(sizes_are_in_powers_of_1024_and_any_letter_case)
{
    assert_int_equal(size_or_zero("4096"), 4096);
    assert_int_equal(size_or_zero("64M"), 64 << 20);
    assert_int_equal(size_or_zero("64mib"), 64 << 20);
    assert_int_equal(size_or_zero("64 MiB"), 64 << 20);
    assert_int_equal(size_or_zero("1.5G"), 3 << 29);
    assert_int_equal(size_or_zero("2kB"), 2048);
    static const char *const wrong[] = {"",     "M",      "0",   "0.1",   "-1M", "64X",
                                        "64MM", "1.2.3M", "1e3", "0x10M", "inf", "9999999T"};
    for (size_t i = 0; i < NNT_COUNT(wrong); i++)
        assert_int_equal(size_or_zero(wrong[i]), 0);
    assert_int_equal(nnt_whole_mebibytes(1 << 20), 1);
    assert_int_equal(nnt_whole_mebibytes((1 << 20) + 1), 2);
}

static const char *nearest(const char *word)
{
    static const char *const known[] = {"unit", "filters", "batch_normalization", "flatten"};
    nnt_suggestion suggestion = {.word = word};
    for (size_t i = 0; i < NNT_COUNT(known); i++)
        nnt_suggestion_offer(&suggestion, known[i]);
    return suggestion.nearest;
}

TEST(only_near_words_are_suggested)
{
    assert_string_equal(nearest("untis"), "unit");
    assert_string_equal(nearest("FILTER"), "filters");
    assert_string_equal(nearest("batch"), "batch_normalization");
    assert_null(nearest("zebra"));
}

TEST(control_characters_do_not_reach_a_terminal)
{
    char text[] = "a\n\033[2J\xc2\x9b\xc3\xa9";
    nnt_text_make_printable(text);
    assert_string_equal(text, "a??[2J??\xc3\xa9");
}

TEST(a_region_refuses_sizes_that_overflow)
{
    NNT_AUTO_REGION region = {0};
    assert_null(nnt_region_alloc(&region, SIZE_MAX / 2, 4));
    assert_string_equal(nnt_region_format(&region, "%s/%d", "fc", 1), "fc/1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(context_goes_before_the_cause),
        cmocka_unit_test(numbers_are_taken_whole_or_refused),
        cmocka_unit_test(sizes_are_in_powers_of_1024_and_any_letter_case),
        cmocka_unit_test(only_near_words_are_suggested),
        cmocka_unit_test(control_characters_do_not_reach_a_terminal),
        cmocka_unit_test(a_region_refuses_sizes_that_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

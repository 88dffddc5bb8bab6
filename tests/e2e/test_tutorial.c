/* Runs the commands of docs/tutorial.md, and holds them to the predictions that it shows. */
#include <string.h>

#include "tests/e2e/ctl.h"

#define SOURCE_FOLDER NNT_TEST_DATA "/../.."

/* The contents of all the page's blocks in that language, one after another. */
static char *blocks_of(nnt_test_daemon *d, const char *page, const char *language)
{
    const char *opening = text_of(d, "```%s\n", language);
    char *all = nnt_region_alloc(&d->region, strlen(page) + 1, 1);
    char *end = all;
    for (const char *start = page; (start = strstr(start, opening));) {
        start += strlen(opening);
        const char *closing = strstr(start, "```");
        assert_non_null(closing);
        end = mempcpy(end, start, (size_t)(closing - start));
    }
    return all;
}

DAEMON_TEST(the_tutorial_ends_in_the_predictions_that_it_shows)
{
    const char *page = nnt_test_read(d, SOURCE_FOLDER "/docs/tutorial.md", NULL);
    const char *script = text_of(d, "NNT='%s'\nPATH='%s':$PATH\n%s", SOURCE_FOLDER, NNT_TEST_BIN,
                                 blocks_of(d, page, "sh"));
    nnt_test_outcome outcome = nnt_test_run(d, "/bin/sh", "-e", "-c", script);
    if (outcome.status != 0)
        fail_msg("%s%s", outcome.out, outcome.err);

    size_t n_predictions = 0;
    char *shown = blocks_of(d, page, "text");
    for (char *line; (line = strsep(&shown, "\n"));) {
        char *score = strstr(line, " (0.");
        if (!score)
            continue;
        score[strlen(" (")] = '\0';
        assert_mentions(outcome.out, line);
        n_predictions++;
    }
    assert_int_equal(n_predictions, 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(the_tutorial_ends_in_the_predictions_that_it_shows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

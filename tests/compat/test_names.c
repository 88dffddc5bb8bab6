/* Each release's exported symbols, commands and options are still there. */
#include "tests/compat/help.h"

static const char *read_recorded(nnt_test_daemon *d, const char *release, const char *name)
{
    return text_of(d, "\n%s",
                   (const char *)nnt_test_read(d, text_of(d, "%s/%s", release, name), 0));
}

static const char *exported_symbols(nnt_test_daemon *d)
{
    const char *const *argv = NNT_TEST_ARGV(NNT_TEST_NM, "--dynamic", "--defined-only",
                                            "--format=just-symbols", NNT_TEST_LIBRARY);
    return text_of(d, "\n%s", ctl_output(d, argv));
}

static bool has_line(nnt_test_daemon *d, const char *text, const char *line)
{
    return strstr(text, text_of(d, "\n%s\n", line)) != NULL;
}

static void check_symbols(nnt_test_daemon *d, const char *release)
{
    const char *recorded = read_recorded(d, release, "symbols.txt");
    const char *exported = exported_symbols(d);
    char *rest = copy_of(d, recorded);
    for (const char *symbol; (symbol = strtok_r(NULL, "\n", &rest));) {
        if (!has_line(d, exported, symbol))
            fail_msg("%s is no longer exported", symbol);
    }

    /* A program that used it would load with the older library, and then fail. */
    rest = copy_of(d, exported);
    for (const char *symbol; (symbol = strtok_r(NULL, "\n", &rest));) {
        const char *node = strchr(symbol, '@');
        if (node && strstr(recorded, text_of(d, "%s\n", node)) && !has_line(d, recorded, symbol))
            fail_msg("%s is new, but in the node of a release", symbol);
    }
}

TEST(released_symbols_stay_and_released_nodes_gain_none)
{
    for_each_release(check_symbols);
}

DAEMON_TEST(the_library_exports_only_its_own_names_each_with_a_version)
{
    char *rest = copy_of(d, exported_symbols(d));
    for (const char *symbol; (symbol = strtok_r(NULL, "\n", &rest));) {
        bool is_node = strncmp(symbol, "NNT_", 4) == 0;
        if (!is_node && (strncmp(symbol, "nnt_", 4) != 0 || !strstr(symbol, "@NNT_")))
            fail_msg("the library exports %s", symbol);
    }
}

static void check_options(nnt_test_daemon *d, const char *release)
{
    char *rest = copy_of(d, read_recorded(d, release, "options.txt"));
    for (char *line; (line = strtok_r(NULL, "\n", &rest));) {
        const char *command = strsep(&line, ":");
        const char *help = help_of(d, command);
        if (strchr(command, ' '))
            assert_contains(help, text_of(d, "usage: %s ", command));
        for (const char *option; (option = strtok_r(NULL, " ", &line));) {
            if (!lists_option(d, help, option))
                fail_msg("%s has lost %s", command, option);
        }
    }
}

TEST(released_commands_and_options_stay)
{
    for_each_release(check_options);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(released_symbols_stay_and_released_nodes_gain_none),
        with_own_daemon(the_library_exports_only_its_own_names_each_with_a_version),
        cmocka_unit_test(released_commands_and_options_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

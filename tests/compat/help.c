/* What the programs' --help says. */
#include "tests/compat/help.h"

const char *help_of(nnt_test_daemon *d, const char *command)
{
    const char *argv[5] = {0};
    char *rest = copy_of(d, command);
    size_t count = 0;
    while (rest && count < 3)
        argv[count++] = strsep(&rest, " ");
    argv[count] = "--help";
    return ctl_output(d, argv);
}

bool lists_option(nnt_test_daemon *d, const char *help, const char *option)
{
    const char *rows[] = {text_of(d, "  %s", option), text_of(d, ", %s", option)};
    for (size_t i = 0; i < 2; i++) {
        for (const char *at = strstr(help, rows[i]); at; at = strstr(at + 1, rows[i])) {
            if (strchr(" ,=\n", at[strlen(rows[i])]))
                return true;
        }
    }
    return false;
}

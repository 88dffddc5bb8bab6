/* What the programs' --help says. */
#pragma once

#include "tests/compat/recording.h"

/* For a command such as "nntd" or "nntctl run show", which must exist. */
const char *help_of(nnt_test_daemon *d, const char *command);

/* Whether the help has a row for an option such as "--top" or "-o". */
bool lists_option(nnt_test_daemon *d, const char *help, const char *option);

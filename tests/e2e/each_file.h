/* Suites that have one test for each entry of a folder in tests/data. */
#pragma once

#include "tests/e2e/ctl.h"

/* Runs `test`, all on one daemon, for each path under tests/data that matches `pattern`. Returns
 * the exit status, which is a failure too if nothing matches. */
int test_each_file(const char *pattern,
                   void (*test)(nnt_test_daemon *d, const char *name, const char *path));

/* A test with a scratch folder, and no daemon until it starts one. */
#pragma once

#include "tests/e2e/ctl.h"

static inline int make_folder(void **state)
{
    *state = nnt_test_daemon_new();
    return 0;
}

#define with_own_folder(name)                                                                      \
    cmocka_unit_test_setup_teardown(name, make_folder, nnt_test_daemon_teardown)

static inline const char *text_in(nnt_test_daemon *d, const char *name)
{
    return nnt_test_read(d, name, NULL);
}

/* Runs a program, expects it to succeed, and gives its outcome. */
#define succeed(d, ...) ctl_expect((d), 0, NNT_TEST_ARGV(__VA_ARGS__))

/* What the library's suites share. */
#pragma once

#include <nnt/nnt.h>

#include "tests/support/daemon.h"
#include "tests/support/test.h"

/* Expects `call`, which fills `err`, to fail with `part` in its message. */
#define assert_refused(call, err, part)                                                            \
    do {                                                                                           \
        assert_true((call) < 0);                                                                   \
        assert_contains((err).message, (part));                                                    \
    } while (0)

/* A fixture whose state is an nnt_test_daemon that is not started: just a scratch folder. */
static inline int scratch_setup(void **state)
{
    *state = nnt_test_daemon_new();
    return 0;
}

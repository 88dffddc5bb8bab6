/* cmocka, with the assertions that every suite uses. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* Tells the analyser that a failed assertion does not return. */
#ifdef __clang_analyzer__
#undef assert_true
#undef assert_non_null
#undef fail
#define assert_true(condition) ((condition) ? (void)0 : abort())
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define fail() abort()
#endif

/* Declares a test that needs no fixture. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* Fails with the message of the nnt_error `err` unless `call` succeeds. */
#define assert_ok(call, err)                                                                       \
    do {                                                                                           \
        if ((call) < 0)                                                                            \
            fail_msg("%s: %s", #call, (err).message);                                              \
    } while (0)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr((text), (part)))                                                               \
            fail_msg("expected \"%s\" in \"%s\"", (part), (text));                                 \
    } while (0)

/* The tolerance is absolute for small values and relative for large ones. */
#define assert_close(got, want, tolerance)                                                         \
    do {                                                                                           \
        double close_got = (got);                                                                  \
        double close_want = (want);                                                                \
        if (!(fabs(close_got - close_want) <= (tolerance) * (1 + fabs(close_want))))               \
            fail_msg("%s is %.9g, expected %.9g", #got, close_got, close_want);                    \
    } while (0)

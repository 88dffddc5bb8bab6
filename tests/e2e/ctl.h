/* Drives nntctl as a user's script would. Returned memory lasts until the daemon is freed. */
#pragma once

#include <stdbool.h>

#include "tests/support/daemon.h"
#include "tests/support/test.h"

/* Declares a test whose body sees the fixture's daemon as `d`. */
#define DAEMON_TEST(name)                                                                          \
    static void name##_body(nnt_test_daemon *d);                                                   \
    static void name(void **state)                                                                 \
    {                                                                                              \
        name##_body(*state);                                                                       \
    }                                                                                              \
    static void name##_body(nnt_test_daemon *d)

#define with_own_daemon(name)                                                                      \
    cmocka_unit_test_setup_teardown(name, nnt_test_daemon_setup, nnt_test_daemon_teardown)

#define text_of(d, ...) ((const char *)nnt_region_format(&(d)->region, __VA_ARGS__))

nnt_test_outcome ctl_expect(nnt_test_daemon *d, int status, const char *const *argv);
const char *ctl_output(nnt_test_daemon *d, const char *const *argv);

/* Runs nntctl and expects that exit status. */
#define ctl_exits(d, status, ...) ctl_expect((d), (status), NNT_TEST_ARGV("nntctl", __VA_ARGS__))

/* These give standard output after a success, and standard error after a failure. */
#define ctl(d, ...) ctl_output((d), NNT_TEST_ARGV("nntctl", __VA_ARGS__))
#define ctl_json(d, ...) ctl((d), __VA_ARGS__, "--json")
#define ctl_error(d, ...) (ctl_exits((d), 1, __VA_ARGS__).err)
#define ctl_misuse(d, ...) (ctl_exits((d), 2, __VA_ARGS__).err)

/* Expects every one of the parts in `text`. */
void expect_parts(const char *text, const char *const *parts);
#define assert_mentions(text, ...) expect_parts((text), NNT_TEST_ARGV(__VA_ARGS__))

/* Look-ups in text that must be exactly one JSON value. A path reads like "epochs.0.train.loss",
 * and "" is the whole value. */

bool has_key(const char *json, const char *path);
double number_at(const char *json, const char *path);
size_t length_at(const char *json, const char *path);

/* A string's contents, or any other value as JSON. */
const char *text_at(nnt_test_daemon *d, const char *json, const char *path);

/* Runs. */

const char *show_run(nnt_test_daemon *d, const char *run, const char *path);

/* Starts training that would go on for hours, and waits for its first step. */
const char *start_endless_run(nnt_test_daemon *d, const char *model);

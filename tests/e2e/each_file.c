/* Makes a cmocka group from a glob. */
#include "tests/e2e/each_file.h"

#include <glob.h>

typedef struct {
    nnt_test_daemon *d;
    const char *path;
    void (*test)(nnt_test_daemon *d, const char *name, const char *path);
} file_test;

static void run_one(void **state)
{
    const file_test *one = *state;
    one->test(one->d, basename(one->path), one->path);
}

int test_each_file(const char *pattern,
                   void (*test)(nnt_test_daemon *d, const char *name, const char *path))
{
    nnt_test_daemon *d = nnt_test_daemon_new();
    glob_t found;
    assert_int_equal(glob(text_of(d, "%s/%s", NNT_TEST_DATA, pattern), 0, NULL, &found), 0);
    struct CMUnitTest *tests = nnt_region_alloc(&d->region, found.gl_pathc, sizeof *tests);
    file_test *states = nnt_region_alloc(&d->region, found.gl_pathc, sizeof *states);
    assert_true(tests && states);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        states[i] = (file_test){d, found.gl_pathv[i], test};
        tests[i] = (struct CMUnitTest){
            .name = basename(found.gl_pathv[i]),
            .test_func = run_one,
            .initial_state = &states[i],
        };
    }

    nnt_test_daemon_start(d);
    /* The public macro takes only an array whose length is fixed. */
    int failures = _cmocka_run_group_tests(pattern, tests, found.gl_pathc, NULL, NULL);
    globfree(&found);
    nnt_test_daemon_free(d);
    return failures != 0;
}

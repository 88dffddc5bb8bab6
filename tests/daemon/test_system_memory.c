/* The default allowance, from a made-up /proc and /sys. */
#include "tests/support/test.h"

#include <libgen.h>

#include "base/paths.h"
#include "daemon/system_memory.h"
#include "tests/support/daemon.h"

static void put(nnt_test_daemon *d, const char *name, const char *text)
{
    char *path = nnt_region_format(&d->region, "%s/%s", d->folder, name);
    assert_int_equal(nnt_make_dirs(dirname(path), NULL), 0);
    nnt_test_write_text(d, name, text);
}

static uint64_t allowance_in_mebibytes(const nnt_test_daemon *d)
{
    uint64_t size_bytes = 0;
    assert_int_equal(nnt_default_allowance(d->folder, &size_bytes, NULL), 0);
    return size_bytes >> 20;
}

TEST(the_default_is_the_lowest_limit_less_a_margin)
{
    nnt_test_daemon *d = nnt_test_daemon_new();
    uint64_t size_bytes;
    assert_int_equal(nnt_default_allowance(d->folder, &size_bytes, NULL), -ENODATA);
    put(d, "proc/meminfo",
        "MemTotal:  4096000 kB\nMemFree:  1024 kB\nMemAvailable:    1024000 kB\n");
    assert_int_equal(allowance_in_mebibytes(d), 900);

    put(d, "proc/self/cgroup", "4:memory:/old\n0::/slice/unit\n");
    put(d, "sys/fs/cgroup/slice/unit/memory.max", "max\n");
    put(d, "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(allowance_in_mebibytes(d), 900);
    put(d, "sys/fs/cgroup/slice/memory.max", "524288000\n");
    assert_int_equal(allowance_in_mebibytes(d), 450);
    put(d, "sys/fs/cgroup/memory.max", "104857600\n");
    assert_int_equal(allowance_in_mebibytes(d), 90);
    put(d, "sys/fs/cgroup/memory/old/memory.limit_in_bytes", "33554432\n");
    assert_int_equal(allowance_in_mebibytes(d), 24);
    nnt_test_daemon_free(d);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_is_the_lowest_limit_less_a_margin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

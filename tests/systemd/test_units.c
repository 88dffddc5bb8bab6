/* The units as they are installed, judged by systemd's own tools. */
#include <sys/stat.h>
#include <unistd.h>

#include "tests/systemd/fixture.h"

#define PREFIX "my 100% prefix"

static void install(nnt_test_daemon *d)
{
    succeed(d, CMAKE, "--install", UNITS_BUILD_DIR, "--prefix", nnt_test_path(d, PREFIX));
}

static const char *unit(nnt_test_daemon *d, const char *manager, const char *name)
{
    return text_of(d, "%s/%s/lib/systemd/%s/%s", d->folder, PREFIX, manager, name);
}

/* An unknown key is only a warning, so no message may name one of our files either. */
static void verify(nnt_test_daemon *d, const char *manager)
{
    nnt_test_outcome outcome =
        succeed(d, SYSTEMD_ANALYZE, text_of(d, "--%s", manager), "verify",
                unit(d, manager, "nntd.socket"), unit(d, manager, "nntd.service"),
                unit(d, manager, "nnt-tune.service"), unit(d, manager, "nnt-tune.timer"));
    if (strstr(outcome.err, "nnt"))
        fail_msg("%s", outcome.err);
}

DAEMON_TEST(system_and_user_units_are_valid)
{
    install(d);
    assert_int_equal(symlink(NNT_TEST_BIN, nnt_test_path(d, PREFIX "/bin")), 0);
    verify(d, "system");
    verify(d, "user");
}

DAEMON_TEST(the_service_is_exposed_2_or_less)
{
    install(d);
    /* The threshold is in tenths. */
    nnt_test_outcome outcome = succeed(d, SYSTEMD_ANALYZE, "security", "--offline=true",
                                       "--threshold=20", unit(d, "system", "nntd.service"));
    assert_contains(outcome.out, "Overall exposure level for nntd.service");
}

DAEMON_TEST(the_services_user_is_declared)
{
    install(d);
    nnt_test_outcome outcome =
        succeed(d, SYSTEMD_SYSUSERS, "--dry-run", text_of(d, "--root=%s", nnt_test_path(d, PREFIX)),
                nnt_test_path(d, PREFIX "/lib/sysusers.d/nnt.conf"));
    assert_contains(outcome.err, "Creating user 'nnt'");
}

DAEMON_TEST(a_package_for_usr_has_its_settings_in_etc_and_keeps_edited_ones)
{
    const char *stage = text_of(d, "DESTDIR=%s/stage", d->folder);
    succeed(d, "/usr/bin/env", stage, CMAKE, "--install", UNITS_BUILD_DIR, "--prefix", "/usr");
    assert_contains(text_in(d, "stage/usr/lib/systemd/system/nntd.service"),
                    "ExecStart=\"/usr/bin/nntd\" --config \"/etc/nnt/nntd.conf\"");
    assert_contains(text_in(d, "stage/etc/nnt/nntd.conf"), "idle-exit");

    nnt_test_write_text(d, "stage/etc/nnt/nntd.conf", "threads = 1\n");
    succeed(d, "/usr/bin/env", stage, CMAKE, "--install", UNITS_BUILD_DIR, "--prefix", "/usr");
    assert_string_equal(text_in(d, "stage/etc/nnt/nntd.conf"), "threads = 1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_folder(system_and_user_units_are_valid),
        with_own_folder(the_service_is_exposed_2_or_less),
        with_own_folder(the_services_user_is_declared),
        with_own_folder(a_package_for_usr_has_its_settings_in_etc_and_keeps_edited_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What a plugin can and cannot do in a runner of a daemon that has no systemd around it. */
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/systemd/fixture.h"

static const char *probe_report(nnt_test_daemon *d, const char *plugin_dir)
{
    nnt_test_daemon_stop(d);
    d->plugin_dir = plugin_dir;
    nnt_test_daemon_start(d);
    nnt_test_write_text(d, "state/private", "another user's");
    nnt_test_write_text(d, "m.ini", "[model]\nloss = mse\n[x]\ntype = probe\ninput_shape = 1\n");
    return ctl_error(d, "model", "add", "m", "m.ini");
}

static void skip_without_landlock(void)
{
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) < 1)
        skip();
}

DAEMON_TEST(a_runner_reaches_no_network_privilege_or_other_process)
{
    const char *report = probe_report(d, PROBE_PLUGINS);
    assert_mentions(report, " inet=ENOSYS", " unix=ENOSYS", " ring=ENOSYS");
    assert_mentions(report, " setuid=ENOSYS", " unshare=ENOSYS", " exec=ENOSYS", " chmod=ENOSYS");
    assert_mentions(report, " signal-self=ok", " signal=ENOSYS", " signal-thread=ENOSYS",
                    " signal-by-file=ENOSYS", " limits=ENOSYS", " memory=ENOSYS");
#ifndef __SANITIZE_ADDRESS__
    assert_mentions(report, " trace=ENOSYS", " fork=ENOSYS");
#endif
}

DAEMON_TEST(a_runner_opens_nothing_in_the_state_folder_but_swap)
{
    skip_without_landlock();
    assert_mentions(probe_report(d, PROBE_PLUGINS), " read=EACCES", " list=EACCES",
                    " create=EACCES", " remove=EACCES", " environ=EACCES", " swap=ok");
}

DAEMON_TEST(a_plugin_may_be_a_link_to_a_file_elsewhere)
{
    assert_int_equal(mkdir(nnt_test_path(d, "links"), 0700), 0);
    assert_int_equal(symlink(PROBE_PLUGINS "/probe.so", nnt_test_path(d, "links/probe.so")), 0);
    assert_contains(probe_report(d, "links"), " signal-self=ok");
}

DAEMON_TEST(a_state_folder_that_runners_can_open_draws_a_warning)
{
    skip_without_landlock();
    assert_null(strstr(text_in(d, d->log), "runners can"));
    nnt_test_daemon_stop(d);
    d->option = "--swap-dir=.";
    nnt_test_daemon_start(d);
    ctl(d, "status");
    assert_contains(text_in(d, d->log), "warning: runners can open the state folder");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(a_runner_reaches_no_network_privilege_or_other_process),
        with_own_daemon(a_runner_opens_nothing_in_the_state_folder_but_swap),
        with_own_daemon(a_plugin_may_be_a_link_to_a_file_elsewhere),
        with_own_daemon(a_state_folder_that_runners_can_open_draws_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A state folder that takes no more writes. The small disk is a tmpfs in a user namespace, which
 * needs no root; where the system forbids those, the tests that use one are skipped. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/io.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

static bool may_mount;

static bool write_setting(const char *path, const char *text)
{
    NNT_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && nnt_write_all(fd, text, strlen(text)) == 0;
}

static bool enter_namespace(void)
{
    char user[64];
    char group[64];
    snprintf(user, sizeof user, "%u %u 1", geteuid(), geteuid());
    snprintf(group, sizeof group, "%u %u 1", getegid(), getegid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write_setting("/proc/self/uid_map", user) &&
           write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/gid_map", group);
}

static void move_to_a_small_disk(nnt_test_daemon *d)
{
    nnt_test_daemon_stop(d);
    if (!may_mount || mount("tmpfs", d->state_dir, "tmpfs", 0, "size=12m,mode=0700") < 0)
        skip();
    nnt_test_daemon_start(d);
}

static int teardown(void **state)
{
    const nnt_test_daemon *d = *state;
    if (may_mount)
        umount2(d->state_dir, MNT_DETACH);
    return nnt_test_daemon_teardown(state);
}

/* As another program would. */
static void fill_the_disk(nnt_test_daemon *d)
{
    static const char block[4096];
    NNT_AUTO_CLOSE int fd =
        open(nnt_test_path(d, "state/filler"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    while (nnt_write_all(fd, block, sizeof block) == 0)
        continue;
    assert_int_equal(errno, ENOSPC);
}

/* Its weights take 1 MiB. */
static void add_wide_model(nnt_test_daemon *d, const char *name)
{
    nnt_test_write_text(d, "wide.ini",
                        "[model]\ntype = NeuralNetwork\nloss = mse\nbatch_size = 1\n"
                        "[optimizer]\ntype = sgd\nlearning_rate = 0.001\n"
                        "[dense]\ntype = fully_connected\ninput_shape = 1:1:512\nunit = 512\n");
    ctl(d, "model", "add", name, "wide.ini");
}

DAEMON_TEST(after_training_fills_the_disk_a_removal_makes_room)
{
    move_to_a_small_disk(d);
    nnt_test_outcome trained = {0};
    const char *model = NULL;
    for (unsigned i = 0; trained.status == 0; i++) {
        assert_true(i < 12);
        if (i % 3 == 0) {
            model = text_of(d, "m%u", i);
            if (i == 0)
                add_wide_model(d, model);
            else
                ctl(d, "model", "copy", "m0", model);
        }
        trained = nnt_test_run(d, "nntctl", "train", model, "--data", "random:2", "--steps", "1");
    }
    assert_mentions(trained.err, "failed", "full");

    nnt_test_daemon_stop(d);
    nnt_test_daemon_start(d);
    ctl(d, "model", "rm", "m0");
    ctl(d, "train", model, "--data", "random:2", "--steps", "1");
}

DAEMON_TEST(an_upload_that_does_not_fit_is_refused_and_leaves_room)
{
    move_to_a_small_disk(d);
    add_wide_model(d, "m");
    assert_mentions(ctl_error(d, "dataset", "add", "d", "random:4000", "--model", "m"),
                    "disk is full");
    ctl(d, "dataset", "add", "d", "random:1000", "--model", "m");
}

DAEMON_TEST(what_frees_space_works_on_a_disk_that_others_keep_full)
{
    move_to_a_small_disk(d);
    add_wide_model(d, "wide");
    const char *first = text_at(d, ctl_json(d, "model", "show", "wide"), "checkpoint");
    ctl(d, "train", "wide", "--data", "random:2", "--steps", "1");
    add_classifier(d, "m");
    add_blobs(d, "blobs", 803);
    add_blobs(d, "spare", 803);
    const char *run = start_endless_run(d, "m");

    fill_the_disk(d);
    ctl(d, "run", "cancel", run);
    const char *ending = show_run(d, run, "state");
    fill_the_disk(d);
    nnt_test_daemon_kill(d);
    nnt_test_daemon_start(d);
    assert_string_equal(show_run(d, run, "state"), ending);
    nnt_test_daemon_stop(d);
    fill_the_disk(d);
    nnt_test_daemon_start(d);

    fill_the_disk(d);
    ctl(d, "dataset", "rm", "spare");
    fill_the_disk(d);
    ctl(d, "checkpoint", "rm", first);
    fill_the_disk(d);
    ctl(d, "model", "rm", "wide");
    ctl(d, "train", "m", "--data", "blobs", "--steps", "1");
}

static void limit_file_size(const nnt_test_daemon *d, bool limited)
{
    struct rlimit limit;
    assert_int_equal(prlimit(d->pid, RLIMIT_FSIZE, NULL, &limit), 0);
    limit.rlim_cur = limited ? 0 : limit.rlim_max;
    assert_int_equal(prlimit(d->pid, RLIMIT_FSIZE, &limit, NULL), 0);
}

DAEMON_TEST(an_end_is_not_reported_until_it_is_stored)
{
    add_classifier(d, "m");
    add_blobs(d, "blobs", 803);
    const char *run = start_endless_run(d, "m");
    limit_file_size(d, true);
    for (int attempt = 0; attempt < 2; attempt++) {
        assert_mentions(ctl_error(d, "run", "cancel", run), "a restart would resume it");
        assert_string_equal(show_run(d, run, "state"), "paused");
        assert_mentions(show_run(d, run, "reason"), "waiting", "to store its end");
    }

    limit_file_size(d, false);
    ctl_exits(d, 1, "run", "wait", run);
    const char *ending = show_run(d, run, "state");
    assert_true(strcmp(ending, "cancelled") == 0 || strcmp(ending, "failed") == 0);
    nnt_test_daemon_kill(d);
    nnt_test_daemon_start(d);
    assert_string_equal(show_run(d, run, "state"), ending);
}

#define disk_test(name) cmocka_unit_test_setup_teardown(name, nnt_test_daemon_setup, teardown)

int main(void)
{
    may_mount = enter_namespace();
    const struct CMUnitTest tests[] = {
        disk_test(after_training_fills_the_disk_a_removal_makes_room),
        disk_test(an_upload_that_does_not_fit_is_refused_and_leaves_room),
        disk_test(what_frees_space_works_on_a_disk_that_others_keep_full),
        with_own_daemon(an_end_is_not_reported_until_it_is_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

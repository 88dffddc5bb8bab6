/* Backups of a daemon that goes on working. */
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/io.h"
#include "client/lib/link.h"
#include "tests/damage/harm.h"

#define TRAIN "train", "m", "--data", "ring", "--seed", "3", "--threads", "1"
#define APPEND "dataset", "append", "ring", "ring.npy", "--labels", "ring-labels.npy"

static void switch_to(nnt_test_daemon *d, const char *folder)
{
    nnt_test_daemon_stop(d);
    d->state_dir = nnt_test_path(d, folder);
    nnt_test_daemon_start(d);
    ctl(d, "check");
}

DAEMON_TEST(a_backup_taken_during_training_resumes_it)
{
    add_classifier(d, "m");
    add_blobs(d, "d", 24);
    const char *run = start_endless_run(d, "m");
    const char *saved = text_at(d, ctl_json(d, "checkpoint", "save", run), "id");
    assert_true(number_at(ctl_json(d, "backup", "odd ?%#/"), "files") == 2);
    assert_string_equal(shell(d, "stat -c %a odd* odd*/nnt.db"), "700\n600\n");
    ctl(d, "export", "m", "before.bin", "--checkpoint", saved);

    switch_to(d, "odd ?%#");
    ctl(d, "export", "m", "after.bin", "--checkpoint", saved);
    assert_true(same_bits(read_floats(d, "before.bin"), read_floats(d, "after.bin")));
    nnt_test_wait_until(strcmp(show_run(d, run, "state"), "running") == 0);
    ctl(d, "run", "cancel", run);
}

DAEMON_TEST(a_backup_overwrites_nothing_and_is_whole_or_absent)
{
    shell(d, "mkdir to to/empty; touch to/file; ln -s nowhere to/link");
    assert_contains(ctl_error(d, "backup", "to/empty"), "already exists");
    assert_contains(ctl_error(d, "backup", "to/file"), "already exists");
    assert_contains(ctl_error(d, "backup", "to/link"), "already exists");
    assert_contains(ctl_error(d, "backup", "to/no/such"), "to/no/such");
    const char *limited = "trap '' XFSZ; ulimit -f 64; exec " NNT_TEST_BIN "/nntctl backup to/cut";
    assert_contains(ctl_expect(d, 1, NNT_TEST_ARGV("/bin/sh", "-c", limited)).err, "cannot write");
    assert_string_equal(shell(d, "ls to"), "empty\nfile\nlink\n");
}

/* The database is far larger than what the daemon sends ahead, so a client that has read one piece
 * holds the backup at its start. */
static void start_slow_backup(nnt_test_daemon *d, nnt_link *link, Nnt__Pb__Reply **first)
{
    nnt_error err;
    nnt_test_write_text(d, "wide.ini",
                        "[model]\nloss=mse\n[wide]\ntype=fully_connected\n"
                        "input_shape=1:1:1024\nunit=2048\n");
    ctl(d, "model", "add", "wide", "wide.ini");
    assert_ok(nnt_link_open(link, d->socket, &err), err);
    assert_ok(nnt_link_send(link, NNT_REQUEST(BACKUP, backup, NNT_BODY_EMPTY), &err), err);
    assert_ok(nnt_link_receive(link, NNT_REPLY(BACKUP_PIECE), first, &err), err);
}

static void finish_backup(nnt_test_daemon *d, nnt_link *link, Nnt__Pb__Reply *reply)
{
    nnt_error err;
    shell(d, "mkdir -p copy/datasets");
    while (reply->more) {
        const Nnt__Pb__BackupPiece *piece = reply->backup_piece;
        const char *name =
            piece->dataset ? text_of(d, "copy/datasets/%" PRIu64, piece->dataset) : "copy/nnt.db";
        NNT_AUTO_CLOSE int fd =
            open(nnt_test_path(d, name), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
        assert_int_equal(nnt_write_all(fd, piece->data.data, piece->data.len), 0);
        nnt_message_free(reply);
        assert_ok(nnt_link_receive(link, NNT_REPLY(BACKUP_PIECE), &reply, &err), err);
    }
    nnt_message_free(reply);
}

static bool exists(nnt_test_daemon *d, const char *name)
{
    return access(state_file(d, name), F_OK) == 0;
}

static size_t file_bytes(nnt_test_daemon *d, const char *name)
{
    size_t size_bytes;
    nnt_test_read(d, state_file(d, name), &size_bytes);
    return size_bytes;
}

DAEMON_TEST(a_backup_is_of_one_moment_whatever_is_removed_meanwhile)
{
    add_classifier(d, "m");
    add_blobs(d, "ring", 2000);
    add_blobs(d, "doomed", 8);
    ctl(d, "dataset", "limit", "ring", "--max-samples", "2000");
    const char *datasets = ctl_json(d, "dataset", "list");
    size_t ring_bytes = file_bytes(d, "datasets/1");
    NNT_AUTO_LINK(link);
    Nnt__Pb__Reply *first;
    start_slow_backup(d, &link, &first);

    ctl(d, TRAIN);
    floats trained = weights_of(d, "m");
    ctl(d, "dataset", "forget", "ring", "7");
    ctl(d, APPEND);
    ctl(d, "dataset", "rm", "doomed");
    ctl(d, "model", "rm", "wide");
    ctl(d, "check");
    assert_contains(ctl_error(d, "backup", "second"), "under way");
    finish_backup(d, &link, first);

    assert_false(exists(d, "datasets/2"));
    assert_int_equal(file_bytes(d, "datasets/1"), ring_bytes);
    assert_true(file_bytes(d, "nnt.db") < 1 << 20);
    switch_to(d, "copy");
    assert_string_equal(ctl_json(d, "dataset", "list"), datasets);
    ctl(d, "model", "show", "wide");
    ctl(d, TRAIN);
    assert_true(same_bits(trained, weights_of(d, "m")));
}

DAEMON_TEST(a_backup_lets_go_when_its_client_or_the_daemon_does)
{
    add_blobs(d, "doomed", 8);
    NNT_AUTO_LINK(link);
    Nnt__Pb__Reply *first;
    start_slow_backup(d, &link, &first);
    nnt_message_free(first);
    ctl(d, "dataset", "rm", "doomed");
    assert_true(exists(d, "datasets/1"));
    nnt_link_close(&link);
    nnt_test_wait_until(!exists(d, "datasets/1"));

    ctl(d, "model", "rm", "wide");
    start_slow_backup(d, &link, &first);
    nnt_message_free(first);
    nnt_test_daemon_stop(d);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(a_backup_taken_during_training_resumes_it),
        with_own_daemon(a_backup_overwrites_nothing_and_is_whole_or_absent),
        with_own_daemon(a_backup_is_of_one_moment_whatever_is_removed_meanwhile),
        with_own_daemon(a_backup_lets_go_when_its_client_or_the_daemon_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The state folder as a whole: locking, versions, owners and recovery. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/io.h"
#include "tests/storage/fixture.h"

static unsigned mode_of(const char *name)
{
    struct stat info;
    assert_int_equal(stat(state_path(name), &info), 0);
    return info.st_mode & 0777;
}

TEST(the_folder_is_private)
{
    add_samples("d", NNT_STORED_DATASET_CREATE, 0, 1);
    assert_int_equal(mode_of(""), 0700);
    assert_int_equal(mode_of("nnt.db"), 0600);
    assert_int_equal(mode_of("nnt.db-wal"), 0600);
    assert_int_equal(mode_of("datasets/1"), 0600);
}

TEST(no_descriptor_survives_an_exec)
{
    close_store();
    bool was_open[64];
    for (int fd = 0; fd < 64; fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;

    open_store();
    NNT_AUTO(nnt_dataset_writer) writer = stage_samples("e", NNT_STORED_DATASET_CREATE, 0, 9000);
    assert_true(writer && folder_bytes("staging") > 0);
    NNT_AUTO_CLOSE int spool = -1;
    NNT_AUTO_CLOSE int records = -1;
    OK(nnt_store_open_spool(store, &spool, &err));
    uint64_t dataset = add_samples("d", NNT_STORED_DATASET_CREATE, 0, 1).id;
    OK(nnt_store_dataset_open(store, ALICE, dataset, &records, &err));
    for (int fd = 0; fd < 64; fd++)
        assert_true(was_open[fd] || fcntl(fd, F_GETFD) != 0);
}

TEST(a_second_daemon_is_refused)
{
    const char *holder =
        nnt_region_format(&region, "in use by another daemon (process %d)", getpid());
    pid_t child = fork();
    if (child == 0) {
        nnt_store *second;
        int rc = nnt_store_open(state_path(""), &second, &err);
        _exit(rc == -EBUSY && strstr(err.message, holder) ? 0 : 1);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(newer_state_is_refused_untouched)
{
    close_store();
    query("PRAGMA user_version = 999");
    close(open(state_path("staging/7"), O_WRONLY | O_CREAT, 0600));
    struct stat before;
    struct stat after;
    assert_int_equal(stat(state_path("nnt.db"), &before), 0);

    assert_fails(nnt_store_open(state_path(""), &store, &err), EPROTO, "newer version");
    assert_int_equal(stat(state_path("nnt.db"), &after), 0);
    assert_memory_equal(&before.st_mtim, &after.st_mtim, sizeof before.st_mtim);
    assert_int_equal(access(state_path("staging/7"), F_OK), 0);
}

TEST(the_second_schema_gains_preprocessing)
{
    uint64_t dataset = add_samples("d", NNT_STORED_DATASET_CREATE, 0, 3).id;
    close_store();
    query("DROP TABLE preprocessings");
    query("ALTER TABLE epochs DROP COLUMN peak_rss_bytes");
    query("ALTER TABLE runs DROP COLUMN recovery");
    query("ALTER TABLE runs DROP COLUMN checksum");
    query("ALTER TABLE models DROP COLUMN checksum");
    query("ALTER TABLE checkpoints DROP COLUMN checksum");
    query("ALTER TABLE datasets DROP COLUMN checksum");
    query("ALTER TABLE datasets DROP COLUMN preprocessing_checksum");
    query("PRAGMA user_version = 2");
    open_store();
    nnt_blob found;
    OK(nnt_store_dataset_preprocessing(store, ALICE, dataset, &region, &found, &err));
    assert_int_equal(found.size_bytes, 0);

    nnt_dataset_writer *writer = stage_samples("d", NNT_STORED_DATASET_APPEND, 3, 1);
    nnt_dataset_writer_set_preprocessing(writer, (nnt_blob){"names", 6});
    nnt_stored_dataset stored;
    OK(nnt_dataset_writer_commit(writer, &region, &stored, &err));
    nnt_dataset_writer_free(writer);
    reopen_store();
    assert_samples(dataset, 4);
    OK(nnt_store_dataset_preprocessing(store, ALICE, dataset, &region, &found, &err));
    assert_string_equal(found.data, "names");
    OK(nnt_store_dataset_preprocessing(store, BOB, dataset, &region, &found, &err));
    assert_int_equal(found.size_bytes, 0);
}

TEST(a_file_that_is_no_database_is_refused)
{
    close_store();
    NNT_AUTO_CLOSE int fd = open(state_path("nnt.db"), O_WRONLY);
    assert_int_equal(nnt_write_all(fd, "these are someone's notes", 25), 0);
    assert_fails(nnt_store_open(state_path(""), &store, &err), EBADMSG, "not a database");
}

TEST(names_are_text_and_never_paths)
{
    const char *good[] = {"../../x", "it's\"; DROP TABLE models; --", "模型 é 🙂"};
    for (size_t i = 0; i < NNT_COUNT(good); i++) {
        uint64_t checkpoint = add_model(ALICE, good[i], 8, 1);
        assert_int_equal(current_checkpoint(good[i]), checkpoint);
        assert_string_equal(add_samples(good[i], NNT_STORED_DATASET_CREATE, 0, 1).name, good[i]);
    }
    assert_int_not_equal(access(state_path("../x"), F_OK), 0);

    const char *bad[] = {"a\nb", "\x1b[2J", "\xff", "\xc3", "\xc0\xaf", "\xed\xa0\x80", "\xc2\x9b"};
    for (size_t i = 0; i < NNT_COUNT(bad); i++)
        assert_fails(nnt_store_model_check_new(store, ALICE, bad[i], &err), EINVAL, "UTF-8");
    assert_fails(nnt_store_check_name("model", "", &err), EINVAL, "empty");
    const char *too_long = nnt_region_format(&region, "%256s", "");
    assert_fails(nnt_store_check_name("model", too_long, &err), EINVAL, "limit is 255");
    OK(nnt_store_check_name("model", too_long + 1, &err));
}

TEST(an_owner_cannot_reach_anothers_objects)
{
    uint64_t checkpoint = add_model(ALICE, "m", 100, 1);
    nnt_stored_dataset data = add_samples("d", NNT_STORED_DATASET_CREATE, 0, 3);
    uint64_t id = add_run("m", &data);
    add_model(BOB, "own", 100, 2);
    NNT_AUTO(nnt_checkpoint_writer) writer = NULL;
    OK(nnt_checkpoint_writer_new(store, BOB, &writer, &err));

    nnt_stored_model model;
    nnt_manifest manifest;
    nnt_stored_run run = {
        .owner = BOB, .model = "own", .data = {.dataset = data.id, .name = "d", .samples = 3}};
    nnt_stored_epoch epoch;
    char chunk[100];
    size_t count;
    uint64_t added;
    int fd;
    int results[] = {
        nnt_store_model_get(store, BOB, "m", &region, &model, NULL),
        copy_model(BOB, "m", BOB, "mine"),
        nnt_store_model_remove(store, BOB, "m", NULL),
        nnt_store_checkpoint_pin(store, BOB, checkpoint, NULL),
        nnt_store_checkpoint_manifest(store, BOB, checkpoint, &region, &manifest, NULL),
        nnt_store_checkpoint_read_chunk(store, BOB, checkpoint, "w", 0, chunk, &count, NULL),
        restore_checkpoint(BOB, "own", checkpoint),
        nnt_store_checkpoint_remove(store, BOB, checkpoint, NULL),
        nnt_store_run_add(store, &run, NULL),
        nnt_store_run_get(store, BOB, id, &region, &run, NULL),
        nnt_store_run_read_epochs(store, BOB, id, 0, &epoch, 1, &count, NULL),
        nnt_store_run_update(store, BOB, id, &(nnt_run_update){0}, NULL),
        nnt_store_run_commit(store, id, writer, &(nnt_run_commit){0}, &added, NULL),
        nnt_store_run_set_state(store, BOB, id, NNT_STORED_RUN_CANCELLED, NULL, NULL, NULL),
        nnt_store_run_discard(store, BOB, id, NULL),
        nnt_store_dataset_get(store, BOB, "d", &region, &data, NULL),
        nnt_store_dataset_open(store, BOB, data.id, &fd, NULL),
        nnt_store_dataset_remove(store, BOB, "d", NULL),
    };
    for (size_t i = 0; i < NNT_COUNT(results); i++)
        assert_int_equal(results[i], -ENOENT);
    assert_int_equal(nnt_checkpoint_writer_reuse_tensor(writer, checkpoint, "w", NULL), -ENOENT);
}

TEST(owners_have_their_own_names_lists_and_chunks)
{
    add_model(ALICE, "m", 100, 1);
    add_model(ALICE, "secret", 100, 1);
    add_model(BOB, "m", 100, 1);
    add_run("m", NULL);
    uint64_t dataset_bytes = add_samples("d", NNT_STORED_DATASET_CREATE, 0, 3).size_bytes;
    assert_int_equal(query("SELECT count(*) FROM chunks"), 2);

    nnt_stored_model *models;
    nnt_stored_run *runs;
    nnt_stored_dataset *datasets;
    size_t count;
    OK(nnt_store_model_list(store, BOB, &region, &models, &count, &err));
    assert_int_equal(count, 1);
    OK(nnt_store_run_list(store, BOB, NULL, &region, &runs, &count, &err));
    assert_int_equal(count, 0);
    OK(nnt_store_dataset_list(store, BOB, &region, &datasets, &count, &err));
    assert_int_equal(count, 0);
    assert_fails(nnt_store_model_remove(store, ALICE, "secre", &err), ENOENT, "mean \"secret\"");
    assert_int_equal(nnt_store_model_remove(store, BOB, "secre", &err), -ENOENT);
    assert_string_equal(err.message, "no model named \"secre\"");

    nnt_store_usage usage;
    OK(nnt_store_get_usage(store, ALICE, &usage, &err));
    assert_memory_equal(&usage, (&(nnt_store_usage){2, 1, 100 + dataset_bytes, 0}), sizeof usage);
    OK(nnt_store_get_usage(store, BOB, &usage, &err));
    assert_memory_equal(&usage, (&(nnt_store_usage){1, 0, 100, 0}), sizeof usage);
}

TEST(a_spool_file_has_no_name)
{
    NNT_AUTO_CLOSE int fd = -1;
    OK(nnt_store_open_spool(store, &fd, &err));
    char text[4];
    assert_int_equal(nnt_write_all(fd, "abc", 4), 0);
    assert_int_equal(nnt_pread_all(fd, text, 4, 0), 0);
    assert_string_equal(text, "abc");
    assert_int_equal(folder_bytes("staging"), 0);
}

static void commit_then_write_half_a_checkpoint(void)
{
    commit_step(1, 10, 600 * KIB, false);
    nnt_checkpoint_writer *writer = NULL;
    OK(nnt_checkpoint_writer_new(store, ALICE, &writer, &err));
    write_tensor(writer, "w", 10 * MIB, 11);
    assert_true(folder_bytes("") > 10 * MIB);
}

TEST(a_kill_during_a_checkpoint_leaves_the_one_before)
{
    add_model(ALICE, "m", 100, 1);
    uint64_t id = add_run("m", NULL);
    close_store();
    open_store();
    size_t before_bytes = folder_bytes("");
    crash_after(commit_then_write_half_a_checkpoint);

    nnt_stored_run run = get_run(id);
    assert_int_equal(run.progress.steps, 10);
    assert_tensor(ALICE, run.checkpoint, "w", 600 * KIB, 10);
    assert_int_equal(query("SELECT count(*) FROM checkpoints"), 2);
    assert_true(folder_bytes("") < before_bytes + 800 * KIB);
}

static void stage_and_die_before_the_length_is_committed(void)
{
    stage_samples("d", NNT_STORED_DATASET_APPEND, 5, 20000);
    stage_samples("new", NNT_STORED_DATASET_CREATE, 0, 20000);
    assert_true(folder_bytes("staging") > 0);
    /* What a commit leaves if it gets as far as the records, but no further. */
    assert_int_equal(nnt_write_all(open(state_path("datasets/1"), O_WRONLY | O_APPEND), "x", 1), 0);
    assert_int_equal(nnt_write_all(creat(state_path("datasets/2"), 0600), "x", 1), 0);
}

TEST(a_kill_during_an_append_leaves_the_committed_samples)
{
    nnt_stored_dataset dataset = add_samples("d", NNT_STORED_DATASET_CREATE, 0, 5);
    crash_after(stage_and_die_before_the_length_is_committed);

    assert_samples(dataset.id, 5);
    assert_int_equal(folder_bytes("staging"), 0);
    assert_int_equal(folder_bytes("datasets"), dataset.size_bytes);
    add_samples("d", NNT_STORED_DATASET_APPEND, 5, 2);
    assert_samples(dataset.id, 7);
}

static int acknowledgements[2];
static long kill_after_us;

static void work_until_killed(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec delay = {.it_value.tv_nsec = kill_after_us * 1000};
    assert_int_equal(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    assert_int_equal(timer_settime(timer, 0, &delay, NULL), 0);

    for (uint64_t step = get_run(1).progress.steps + 1;; step++) {
        nnt_stored_dataset data;
        OK(nnt_store_dataset_get(store, ALICE, "d", &region, &data, &err));
        add_samples("d", NNT_STORED_DATASET_APPEND, (size_t)data.samples, 10);
        commit_step(1, step, 1200 * KIB, false);
        assert_int_equal(nnt_write_all(acknowledgements[1], &step, sizeof step), 0);
    }
}

TEST(kills_at_any_moment_lose_nothing_acknowledged)
{
    add_model(ALICE, "m", 100, 0);
    nnt_stored_dataset data = add_samples("d", NNT_STORED_DATASET_CREATE, 0, 10);
    uint64_t id = add_run("m", &data);
    commit_step(id, 1, 1200 * KIB, false);
    assert_int_equal(pipe2(acknowledgements, O_NONBLOCK), 0);

    uint64_t acknowledged = 1;
    for (kill_after_us = 300; kill_after_us < 80000; kill_after_us += kill_after_us / 3) {
        crash_after(work_until_killed);
        while (read(acknowledgements[0], &acknowledged, sizeof acknowledged) > 0)
            continue;

        nnt_stored_run run = get_run(id);
        assert_true(run.progress.steps >= acknowledged);
        assert_tensor(ALICE, run.checkpoint, "w", 1200 * KIB, run.progress.steps);
        OK(nnt_store_dataset_get(store, ALICE, "d", &region, &data, &err));
        assert_true(data.samples >= 10 * acknowledged && data.samples % 10 == 0);
        assert_samples(data.id, (size_t)data.samples);
        assert_true(query("SELECT count(*) FROM checkpoints") <= 3);
    }
    assert_int_equal(query("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
    nnt_close(&acknowledgements[0]);
    nnt_close(&acknowledgements[1]);
}

static void write_while_files_cannot_grow(void)
{
    struct rlimit unlimited;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &unlimited), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){512 * KIB, unlimited.rlim_max}), 0);

    nnt_checkpoint_writer *checkpoint = NULL;
    uint64_t id;
    OK(nnt_checkpoint_writer_new(store, ALICE, &checkpoint, &err));
    write_tensor(checkpoint, "w", 900 * KIB, 2);
    assert_true(nnt_store_run_commit(store, 1, checkpoint, &(nnt_run_commit){0}, &id, &err) < 0);
    nnt_checkpoint_writer_free(checkpoint);

    nnt_dataset_writer *append = stage_samples("d", NNT_STORED_DATASET_APPEND, 20000, 10000);
    nnt_stored_dataset data;
    assert_fails(nnt_dataset_writer_commit(append, &region, &data, &err), EFBIG, "cannot store");
    nnt_dataset_writer_free(append);
    assert_samples(1, 20000);

    assert_int_equal(setrlimit(RLIMIT_FSIZE, &unlimited), 0);
    commit_step(1, 3, 900 * KIB, false);
}

TEST(a_failed_write_loses_nothing_and_the_store_goes_on)
{
    add_model(ALICE, "m", 100, 1);
    add_samples("d", NNT_STORED_DATASET_CREATE, 0, 20000);
    uint64_t run = add_run("m", NULL);
    crash_after(write_while_files_cannot_grow);
    assert_tensor(ALICE, get_run(run).checkpoint, "w", 900 * KIB, 3);
    assert_int_equal(query("SELECT count(*) FROM checkpoints"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(the_folder_is_private),
        STORE_TEST(no_descriptor_survives_an_exec),
        STORE_TEST(a_second_daemon_is_refused),
        STORE_TEST(newer_state_is_refused_untouched),
        STORE_TEST(the_second_schema_gains_preprocessing),
        STORE_TEST(a_file_that_is_no_database_is_refused),
        STORE_TEST(names_are_text_and_never_paths),
        STORE_TEST(an_owner_cannot_reach_anothers_objects),
        STORE_TEST(owners_have_their_own_names_lists_and_chunks),
        STORE_TEST(a_spool_file_has_no_name),
        STORE_TEST(a_kill_during_a_checkpoint_leaves_the_one_before),
        STORE_TEST(a_kill_during_an_append_leaves_the_committed_samples),
        STORE_TEST(kills_at_any_moment_lose_nothing_acknowledged),
        STORE_TEST(a_failed_write_loses_nothing_and_the_store_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Power cuts in each kind of change that the daemon stores. An argument selects tests by pattern.
 */
#include <stdio.h>

#include "base/paths.h"
#include "tests/crash/campaign.h"
#include "tests/crash/cut.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

#define CAMPAIGN_TEST(name)                                                                        \
    static void name##_body(campaign *c, nnt_test_daemon *d);                                      \
    static void name(void **state)                                                                 \
    {                                                                                              \
        name##_body(*state, ((campaign *)*state)->daemon);                                         \
    }                                                                                              \
    static void name##_body(campaign *c, nnt_test_daemon *d)

#define with_campaign(name) cmocka_unit_test_setup_teardown(name, campaign_setup, campaign_teardown)

#define REPEATABLY "--seed=3", "--threads=1"

enum {
    ROW_VALUES = 512,
    EXPORT_LUCKS = 16,
};

static void assert_no_loss(const char *loss)
{
    if (loss) {
        fputs(loss, stderr);
        fail_msg("a power cut did the harm above");
    }
}

/* Leaves the recording to begin with the model m and the dataset blobs. */
static void store_model_and_data(nnt_test_daemon *d)
{
    nnt_test_daemon_start(d);
    add_classifier(d, "m");
    add_blobs(d, "blobs", 48);
    nnt_test_daemon_stop(d);
}

/* Samples of 2 KiB, so that a few need staging, holes and a shorter file. */
static void write_rows(nnt_test_daemon *d, const char *name, size_t rows)
{
    float *values = nnt_region_alloc(&d->region, rows * ROW_VALUES, sizeof *values);
    assert_non_null(values);
    for (size_t i = 0; i < rows * ROW_VALUES; i++)
        values[i] = (float)(i + rows);
    write_npy(d, name, "<f4", text_of(d, "(%zu, %d)", rows, ROW_VALUES), values,
              rows * ROW_VALUES * sizeof *values);
}

static void add_and_append(campaign *c, nnt_test_daemon *d)
{
    write_rows(d, "many.npy", 40);
    write_rows(d, "few.npy", 3);
    campaign_begin(c);
    step(c, "dataset", "add", "rows", "many.npy");
    step(c, "dataset", "append", "rows", "few.npy");
}

CAMPAIGN_TEST(a_new_folder_and_its_datasets_survive)
{
    nnt_test_write_text(d, "pets.csv", "size,kind\n1,cat\n5,dog\n");
    nnt_test_write_text(d, "more.csv", "size,kind\n9,horse\n2,cat\n");
    add_and_append(c, d);
    step(c, "dataset", "append", "rows", "many.npy");
    step(c, "dataset", "add", "pets", "pets.csv", "--label=kind");
    step(c, "dataset", "append", "pets", "more.csv", "--label=kind");
    step(c, "dataset", "forget", "rows", "1", "50", "51", "70");
    step(c, "dataset", "limit", "rows", "--max-samples=20");
    step(c, "dataset", "append", "rows", "many.npy");
    step(c, "dataset", "rm", "rows");
    assert_no_loss(campaign_find_loss(c));
}

CAMPAIGN_TEST(runs_and_their_checkpoints_survive)
{
    store_model_and_data(d);
    campaign_begin(c);
    step(c, "model", "add", "other", "classifier.ini", "--seed=2");
    step(c, "train", "m", "--data=blobs", "--epochs=2", "--checkpoint-every=4", REPEATABLY);
    step(c, "train", "m", "--data=blobs.npy", "--labels=blobs-labels.npy", "--steps=1", REPEATABLY);
    step(c, "model", "copy", "m", "twin");
    step(c, "checkpoint", "restore", "m", "1");
    step(c, "checkpoint", "rm", show_run(d, "1", "checkpoint"));
    step(c, "model", "rm", "m");
    assert_no_loss(campaign_find_loss(c));
}

CAMPAIGN_TEST(a_saved_checkpoint_and_a_pause_survive)
{
    store_model_and_data(d);
    c->has_endless_run = true;
    campaign_begin(c);
    step(c, "train", "m", "--data=random:100000000", "--epochs=1000", "--detach", REPEATABLY);
    nnt_test_wait_until(strcmp(show_run(d, "1", "steps"), "0") != 0);
    step(c, "checkpoint", "save", "1");
    step(c, "run", "pause", "1");
    step(c, "run", "cancel", "1");
    assert_no_loss(campaign_find_loss(c));
}

CAMPAIGN_TEST(a_background_promotion_and_its_rollback_survive)
{
    store_model_and_data(d);
    campaign_begin(c);
    step(c, "tune", "add", "nightly", "--model=m", "--data=blobs", "--holdout=0.25", "--epochs=2",
         "--min-samples=1000", REPEATABLY);
    step(c, "tune", "run", "nightly", "--force", "--wait");
    assert_contains(ctl(d, "tune", "show", "nightly"), "promoted");
    step(c, "tune", "rollback", "nightly");
    step(c, "tune", "rm", "nightly");
    assert_no_loss(campaign_find_loss(c));
}

/* Its 2 MiB spill before their commit, and under a budget they get a file of their own. */
CAMPAIGN_TEST(large_and_frozen_weights_survive)
{
    const char *ini = "[model]\nloss=mse\nbatch_size=2\n[optimizer]\ntype=sgd\nlearning_rate=0.01\n"
                      "[first]\ntype=fully_connected\ninput_shape=1:1:4\nunit=256\n";
    for (int i = 0; i < 8; i++)
        ini = text_of(d, "%s[deep%d]\ntype=fully_connected\nunit=256\ntrainable=false\n", ini, i);
    nnt_test_write_text(d, "large.ini", ini);
    store_model_and_data(d);
    campaign_begin(c);
    step(c, "model", "add", "large", "large.ini", "--seed=1");
    const char *least = text_at(d, ctl_json(d, "plan", "large", "--threads=1"), "min_memory_bytes");
    step(c, "train", "large", "--data=random:2", "--memory", least, REPEATABLY);
    glob_t frozen;
    assert_int_equal(glob(text_of(d, "%s/frozen/*", d->state_dir), 0, NULL, &frozen), 0);
    globfree(&frozen);
    step(c, "model", "rm", "large");
    assert_no_loss(campaign_find_loss(c));
}

/* That folder has a paused run. */
CAMPAIGN_TEST(a_migration_from_a_released_version_survives)
{
    ctl_expect(
        d, 0,
        NNT_TEST_ARGV("/bin/tar", "--no-same-owner", "-C", c->history.disk, "-xzf", NNT_OLD_STATE));
    c->has_endless_run = true;
    campaign_begin(c);
    assert_mentions(c->steps[0].contents, "samples points", "checkpoint");
    assert_no_loss(campaign_find_loss(c));
}

CAMPAIGN_TEST(recovery_erases_nothing_on_the_word_of_an_unsynced_commit)
{
    add_and_append(c, d);
    step(c, "dataset", "forget", "rows", "20");
    assert_no_loss(campaign_find_loss_after_kill(c));
}

/* Every file that the library writes for its caller is written in this way. */
CAMPAIGN_TEST(an_export_leaves_the_old_file_or_the_new)
{
    history *h = &c->history;
    d->state_dir = nnt_test_path(d, "elsewhere");
    nnt_test_daemon_start(d);
    add_classifier(d, "m");
    const char *path =
        nnt_test_write_text(d, text_of(d, "%s/weights.bin", h->disk), "old weights.");
    floats old = read_floats(d, path);
    history_start_recording(h);
    ctl(d, "export", "m", path);
    history_stop_recording();
    history_catch_up(h);

    floats new = weights_of(d, "m");
    for (size_t moment = h->start; moment <= h->count; moment++) {
        for (unsigned luck = 0; luck < EXPORT_LUCKS; luck++) {
            const char *disk = text_of(d, "%s/cut-%zu-%u", d->folder, moment, luck);
            assert_int_equal(nnt_make_dirs(disk, NULL), 0);
            cut_power(h, moment, luck, disk);
            floats found = read_floats(d, text_of(d, "%s/weights.bin", disk));
            assert_true(same_bits(found, new) || (moment < h->count && same_bits(found, old)));
        }
    }
}

static void assert_missed(campaign *c, const char *ignored_sync)
{
    c->history.ignored_sync = ignored_sync;
    add_and_append(c, c->daemon);
    assert_non_null(campaign_find_loss(c));
}

static void a_missing_sync_of_the_log_is_caught(void **state)
{
    assert_missed(*state, "/state/nnt.db-wal");
}

static void a_missing_sync_of_an_append_is_caught(void **state)
{
    assert_missed(*state, "/state/datasets/*");
}

static void a_missing_sync_of_a_folder_is_caught(void **state)
{
    assert_missed(*state, "/state/datasets");
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    /* AddressSanitizer would insist on being loaded before the recorder. */
    char options[1024];
    const char *given = getenv("ASAN_OPTIONS");
    snprintf(options, sizeof options, "%s:verify_asan_link_order=0", given ? given : "");
    setenv("ASAN_OPTIONS", options, 1);

    const struct CMUnitTest tests[] = {
        with_campaign(a_new_folder_and_its_datasets_survive),
        with_campaign(runs_and_their_checkpoints_survive),
        with_campaign(a_saved_checkpoint_and_a_pause_survive),
        with_campaign(a_background_promotion_and_its_rollback_survive),
        with_campaign(large_and_frozen_weights_survive),
        with_campaign(a_migration_from_a_released_version_survives),
        with_campaign(recovery_erases_nothing_on_the_word_of_an_unsynced_commit),
        with_campaign(an_export_leaves_the_old_file_or_the_new),
        with_campaign(a_missing_sync_of_the_log_is_caught),
        with_campaign(a_missing_sync_of_an_append_is_caught),
        with_campaign(a_missing_sync_of_a_folder_is_caught),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    campaign_print_totals();
    return failed;
}

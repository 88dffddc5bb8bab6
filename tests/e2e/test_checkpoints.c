/* Saving, restoring and retiring checkpoints. */
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

/* The listed checkpoint of the model "m" whose `key` has that value, or NULL. */
static const char *find_checkpoint(nnt_test_daemon *d, const char *key, const char *value)
{
    const char *list = ctl_json(d, "checkpoint", "list", "m");
    for (size_t i = 0; i < length_at(list, ""); i++) {
        const char *checkpoint = text_at(d, list, text_of(d, "%zu", i));
        if (strcmp(text_at(d, checkpoint, key), value) == 0)
            return checkpoint;
    }
    return NULL;
}

static const char *current_checkpoint(nnt_test_daemon *d, const char *key)
{
    const char *checkpoint = find_checkpoint(d, "current", "true");
    assert_non_null(checkpoint);
    return text_at(d, checkpoint, key);
}

static size_t count_checkpoints(nnt_test_daemon *d)
{
    return length_at(ctl_json(d, "checkpoint", "list", "m"), "");
}

DAEMON_TEST(restoring_brings_back_the_weights_from_before_a_run)
{
    add_classifier(d, "m");
    write_blobs(d, "blobs", 4);
    const char *first = current_checkpoint(d, "id");
    floats before = outputs_of(d, "m", "blobs.npy");

    ctl(d, "train", "m", "--data", "random:40");
    assert_string_equal(current_checkpoint(d, "step"), "5");
    assert_false(same_bits(before, outputs_of(d, "m", "blobs.npy")));

    ctl(d, "checkpoint", "restore", "m", first);
    assert_string_equal(current_checkpoint(d, "id"), first);
    assert_true(same_bits(before, outputs_of(d, "m", "blobs.npy")));
}

DAEMON_TEST(any_checkpoint_but_the_current_one_can_be_removed)
{
    add_classifier(d, "m");
    const char *first = current_checkpoint(d, "id");
    assert_contains(ctl_error(d, "checkpoint", "rm", first), "current");

    ctl(d, "train", "m", "--data", "random:8");
    ctl(d, "checkpoint", "rm", first);
    assert_null(find_checkpoint(d, "id", first));
    assert_contains(ctl_error(d, "checkpoint", "restore", "m", first), first);
}

DAEMON_TEST(retention_bounds_the_checkpoints_and_spares_a_saved_one)
{
    add_classifier(d, "m");
    const char *run = start_endless_run(d, "m");
    const char *saved = text_at(d, ctl_json(d, "checkpoint", "save", run), "id");
    ctl(d, "run", "cancel", run);

    for (int i = 0; i < 8; i++)
        ctl(d, "train", "m", "--data", "random:24", "--checkpoint-every", "1");
    size_t count = count_checkpoints(d);
    ctl(d, "train", "m", "--data", "random:400", "--checkpoint-every", "1");
    assert_int_equal(count_checkpoints(d), count);

    floats latest = weights_of(d, "m");
    ctl(d, "checkpoint", "restore", "m", saved);
    assert_false(same_bits(latest, weights_of(d, "m")));
}

DAEMON_TEST(a_copy_outlives_its_original)
{
    add_classifier(d, "m");
    ctl(d, "train", "m", "--data", "random:16");
    floats trained = weights_of(d, "m");
    ctl(d, "model", "copy", "m", "copy");
    ctl(d, "model", "rm", "m");
    assert_true(same_bits(trained, weights_of(d, "copy")));
}

DAEMON_TEST(exported_weights_load_again)
{
    add_classifier(d, "m");
    write_blobs(d, "blobs", 4);
    ctl(d, "train", "m", "--data", "random:16");
    ctl(d, "export", "m", "trained.bin");
    ctl(d, "model", "add", "loaded", "classifier.ini", "--weights", "trained.bin");
    assert_true(same_bits(outputs_of(d, "m", "blobs.npy"), outputs_of(d, "loaded", "blobs.npy")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(restoring_brings_back_the_weights_from_before_a_run),
        with_own_daemon(any_checkpoint_but_the_current_one_can_be_removed),
        with_own_daemon(retention_bounds_the_checkpoints_and_spares_a_saved_one),
        with_own_daemon(a_copy_outlives_its_original),
        with_own_daemon(exported_weights_load_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

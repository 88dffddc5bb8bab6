/* An app feeds a real daemon, and takes samples away from it again. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "tests/client/fixture.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

static nnt_client *client;
static nnt_error err;

#define OK(call) assert_ok(call, err)

static const nnt_tensor point_like = {.dtype = NNT_FLOAT32, .shape = {1, {BLOB_FEATURES}}};
static const nnt_tensor class_like = {.dtype = NNT_INT32};

static int setup(void **state)
{
    nnt_test_daemon_setup(state);
    nnt_test_daemon *d = *state;
    add_classifier(d, "m");
    OK(nnt_connect(d->socket, &client, &err));
    return 0;
}

static int teardown(void **state)
{
    nnt_disconnect(client);
    return nnt_test_daemon_teardown(state);
}

static void make_sample(size_t number, float *point, int32_t *label)
{
    *label = (int32_t)(number % BLOB_CLASSES);
    for (int32_t i = 0; i < BLOB_FEATURES; i++)
        point[i] = (float)(i == *label) + (float)(number % 101) / 500;
}

typedef struct {
    size_t made;
    size_t count;
    int ending;
} series;

static int next_in_series(void *context, void *const *inputs, void *const *labels)
{
    series *samples = context;
    if (samples->made == samples->count)
        return samples->ending;
    make_sample(samples->made++, inputs[0], labels[0]);
    return 1;
}

#define GENERATOR(...)                                                                             \
    (&(nnt_generator){next_in_series, &(series){__VA_ARGS__}, &point_like, 1, &class_like, 1})

static uint64_t append_labelled(const char *name, int32_t label, nnt_options options)
{
    const float values[BLOB_FEATURES] = {1, 2, 3, 4};
    nnt_tensor point = point_like;
    nnt_tensor class = class_like;
    point.data = values;
    class.data = &label;
    uint64_t id = 0;
    OK(nnt_dataset_append_sample(client, name, &point, 1, &class, 1, options, &id, &err));
    return id;
}

static nnt_score score_on(const char *data)
{
    nnt_score *score = NULL;
    char option[64];
    snprintf(option, sizeof option, "data=%s", data);
    OK(nnt_eval(client, "m", NNT_OPTIONS(option), &score, &err));
    nnt_score copy = *score;
    nnt_free(score);
    return copy;
}

static double count_of(nnt_test_daemon *d, const char *name, const char *key)
{
    return number_at(ctl_json(d, "dataset", "show", name), key);
}

DAEMON_TEST(an_app_learns_ids_and_forgets_a_bad_sample_by_its_id)
{
    for (uint64_t id = 1; id <= 4; id++)
        assert_int_equal(append_labelled("few", 0, NNT_OPTIONS("max_samples=3")), id);
    uint64_t bad = append_labelled("few", 7, NULL);
    append_labelled("few", 1, NULL);
    assert_mentions(ctl_error(d, "eval", "m", "--data=few"), "id 5 ", "label 7");

    OK(nnt_dataset_forget(client, "few", &bad, 1, NULL, &err));
    assert_int_equal(score_on("few").samples, 2);
    assert_mentions(ctl(d, "dataset", "show", "few"), "4 to 6", "3 dropped, 1 forgotten",
                    "3 samples");
    assert_mentions(ctl_error(d, "dataset", "limit", "few", "--max-age=soon"), "max_age", "30d");
    assert_mentions(ctl_misuse(d, "dataset", "forget", "few", "x"), "\"x\"");
}

DAEMON_TEST(samples_expire_while_nothing_is_appended)
{
    append_labelled("brief", 0, NNT_OPTIONS("max_age=100ms"));
    nnt_test_wait_until(count_of(d, "brief", "dropped") == 1);
    assert_mentions(ctl_error(d, "eval", "m", "--data=brief"), "no samples");
}

/* Enough for several writes through shared memory. */
enum {
    MANY = 60000
};

DAEMON_TEST(memory_and_a_generator_store_the_same_records)
{
    float *points = nnt_region_alloc(&d->region, MANY, BLOB_FEATURES * sizeof *points);
    int32_t *labels = nnt_region_alloc(&d->region, MANY, sizeof *labels);
    for (size_t i = 0; i < MANY; i++)
        make_sample(i, points + i * BLOB_FEATURES, &labels[i]);
    nnt_tensor x = {points, NNT_FLOAT32, .shape = {2, {MANY, BLOB_FEATURES}}};
    nnt_tensor y = {labels, NNT_INT32, .shape = {1, {MANY}}};
    nnt_temporary *memory = NULL;
    OK(nnt_temporary_from_tensors(client, &x, 1, &y, 1, NULL, &memory, &err));
    OK(nnt_dataset_add_generator(client, "made", GENERATOR(.count = MANY), NULL, NULL, &err));

    nnt_score from_memory = score_on(nnt_temporary_name(memory));
    assert_int_equal(from_memory.samples, MANY);
    assert_true(from_memory.loss == score_on("made").loss);
    nnt_temporary_free(memory);
}

DAEMON_TEST(a_generator_that_fails_or_gives_nothing_stores_nothing)
{
    const nnt_generator *failing = GENERATOR(.count = MANY, .ending = -EPIPE);
    assert_int_equal(nnt_dataset_add_generator(client, "no", failing, NULL, NULL, &err), -EPIPE);
    assert_contains(err.message, "sample 60000");
    assert_refused(nnt_dataset_add_generator(client, "no", GENERATOR(0), NULL, NULL, &err), err,
                   "no samples");
    assert_mentions(ctl_error(d, "dataset", "show", "no"), "no dataset");
}

DAEMON_TEST(a_temporary_dataset_lasts_for_its_run_and_no_longer)
{
    nnt_temporary *made = NULL;
    OK(nnt_temporary_from_generator(client, GENERATOR(.count = 24), NULL, &made, &err));
    const char *name = text_of(d, "%s", nnt_temporary_name(made));
    uint64_t run = 0;
    OK(nnt_train(client, "m",
                 NNT_OPTIONS(text_of(d, "data=%s", name), text_of(d, "valid=%s", name),
                             text_of(d, "test=%s", name), "epochs=2"),
                 &run, &err));
    nnt_temporary_free(made);
    const char *done = ctl_json(d, "run", "wait", text_of(d, "%" PRIu64, run));
    assert_int_equal(number_at(done, "steps"), 6);
    assert_true(has_key(done, "epochs.1.test.loss"));
    nnt_test_wait_until(nnt_dataset_show(client, name, NULL, &err) == -ENOENT);
}

static const char *start_run(nnt_test_daemon *d, const char *model, const char *data,
                             const char *length)
{
    const char *started = ctl_json(d, "train", model, "--data", data, length, "--seed=1",
                                   "--threads=1", "--checkpoint-every=500", "--detach");
    return text_at(d, started, "run");
}

static double steps_of(nnt_test_daemon *d, const char *run)
{
    return number_at(ctl_json(d, "run", "show", run), "steps");
}

static void await_more_steps(nnt_test_daemon *d, const char *run)
{
    double steps = steps_of(d, run);
    nnt_test_wait_until(steps_of(d, run) > steps + 500);
}

DAEMON_TEST(a_run_outlives_the_removal_of_its_samples)
{
    add_blobs(d, "shrinking", 4000);
    const char *run = start_run(d, "m", "shrinking", "--steps=1000000000");
    await_more_steps(d, run);
    ctl(d, "dataset", "forget", "shrinking", "5", "3999");
    ctl(d, "dataset", "limit", "shrinking", "--max-samples=2");
    await_more_steps(d, run);
    nnt_test_daemon_kill(d);
    nnt_test_daemon_start(d);
    await_more_steps(d, run);

    ctl(d, "dataset", "forget", "shrinking", "3998", "4000");
    assert_string_equal(text_at(d, ctl_json(d, "run", "wait", run), "state"), "done");
}

DAEMON_TEST(a_run_on_a_dataset_with_gaps_resumes_to_the_same_bits)
{
    add_blobs(d, "gappy", 3000);
    ctl(d, "dataset", "limit", "gappy", "--max-samples=1000");
    ctl(d, "dataset", "forget", "gappy", "2100", "2101", "2900");
    add_classifier(d, "calm");
    add_classifier(d, "killed");
    ctl(d, "run", "wait", start_run(d, "calm", "gappy", "--steps=2500"));

    const char *run = start_run(d, "killed", "gappy", "--steps=2500");
    nnt_test_wait_until(steps_of(d, run) >= 500);
    append_labelled("gappy", 0, NULL);
    nnt_test_daemon_kill(d);
    nnt_test_daemon_start(d);
    ctl(d, "run", "wait", run);
    assert_true(same_bits(weights_of(d, "calm"), weights_of(d, "killed")));
}

TEST(large_tensors_are_stored_even_without_shared_memory)
{
    static const float values[100000][BLOB_FEATURES];
    nnt_tensor inputs = {values, NNT_FLOAT32, 0, {2, {NNT_COUNT(values), BLOB_FEATURES}}};
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, before.rlim_max}), 0);
    nnt_dataset_info *dataset;
    int rc = nnt_dataset_add_tensors(client, "unshared", &inputs, 1, NULL, 0, NULL, &dataset, &err);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    OK(rc);
    assert_int_equal(dataset->samples, NNT_COUNT(values));
    nnt_free(dataset);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_app_learns_ids_and_forgets_a_bad_sample_by_its_id),
        cmocka_unit_test(samples_expire_while_nothing_is_appended),
        cmocka_unit_test(memory_and_a_generator_store_the_same_records),
        cmocka_unit_test(large_tensors_are_stored_even_without_shared_memory),
        cmocka_unit_test(a_generator_that_fails_or_gives_nothing_stores_nothing),
        cmocka_unit_test(a_temporary_dataset_lasts_for_its_run_and_no_longer),
        cmocka_unit_test(a_run_outlives_the_removal_of_its_samples),
        cmocka_unit_test(a_run_on_a_dataset_with_gaps_resumes_to_the_same_bits),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}

/* The public functions, against a real daemon. */
#include <glob.h>
#include <stdio.h>

#include "base/alloc.h"
#include "tests/client/served.h"

#define DENSE NNT_TEST_DATA "/cases/nntrainer/dense/"

static const char *option(const char *key, const char *value)
{
    return nnt_region_format(&server->region, "%s=%s", key, value);
}

static size_t count_datasets(void)
{
    nnt_dataset_list *list;
    assert_ok(nnt_list_datasets(nnt, &list, &err), err);
    size_t count = list->count;
    nnt_free(list);
    return count;
}

TEST(models_are_shown_copied_listed_and_removed)
{
    nnt_model_info *model;
    assert_ok(nnt_model_show(nnt, "m", &model, &err), err);
    assert_int_equal(model->parameters, 63);
    assert_string_equal(model->layers[1]->name, "front");
    assert_int_equal(nnt_shape_count(&model->inputs[0]->shape), 6);
    nnt_free(model);

    assert_ok(nnt_model_copy(nnt, "m", "twin", NULL, &err), err);
    assert_ok(nnt_model_remove(nnt, "m", &err), err);
    nnt_model_list *list;
    assert_ok(nnt_list_models(nnt, &list, &err), err);
    assert_int_equal(list->count, 1);
    assert_string_equal(list->items[0]->name, "twin");
    nnt_free(list);
    assert_int_equal(nnt_model_show(nnt, "m", &model, NULL), -ENOENT);
}

TEST(an_export_replaces_its_file_only_on_success)
{
    const char *path = nnt_test_write_text(server, "out.BIN", "older");
    assert_refused(nnt_model_export(nnt, "absent", path, NULL, &err), err, "absent");
    assert_string_equal(nnt_test_read(server, path, NULL), "older");
    glob_t leftovers;
    assert_int_equal(glob(nnt_test_path(server, "out.BIN?*"), 0, NULL, &leftovers), GLOB_NOMATCH);

    assert_ok(nnt_model_export(nnt, "m", path, NULL, &err), err);
    size_t size_bytes;
    const void *exported = nnt_test_read(server, path, &size_bytes);
    assert_true(size_bytes >= 63 * sizeof(float));
    assert_memory_equal(exported, nnt_test_read(server, DENSE "init.bin", NULL),
                        63 * sizeof(float));
}

TEST(samples_from_memory_accumulate)
{
    const uint8_t pixels[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    const int32_t classes[] = {2, 0};
    nnt_tensor sample = {.data = pixels, .dtype = NNT_UINT8, .shape = {1, {6}}};
    nnt_tensor label = {.data = classes, .dtype = NNT_INT32};
    assert_ok(nnt_dataset_append(nnt, "d", &sample, &label, &err), err);

    nnt_tensor samples = {.data = pixels, .dtype = NNT_UINT8, .shape = {2, {2, 6}}};
    nnt_tensor labels = {.data = classes, .dtype = NNT_INT32, .shape = {1, {2}}};
    assert_int_equal(nnt_dataset_add_tensors(nnt, "d", &samples, 1, &labels, 1, NULL, NULL, &err),
                     -EEXIST);
    nnt_dataset_info *dataset;
    assert_ok(nnt_dataset_add_tensors(nnt, "d", &samples, 1, &labels, 1, NNT_OPTIONS("append=true"),
                                      &dataset, &err),
              err);
    assert_int_equal(dataset->samples, 3);
    assert_string_equal(dataset->fields[0]->name, "x");
    assert_string_equal(dataset->fields[1]->name, "y");
    assert_close(dataset->fields[0]->scale, 1 / 255.0, 1e-9);
    assert_close(dataset->fields[0]->max, 12, 0);
    nnt_free(dataset);

    assert_refused(nnt_dataset_add_tensors(nnt, "e", &samples, 1, &sample, 1, NULL, NULL, &err),
                   err, "label 0: the tensor has 6 samples, but input 0 has 2");
    assert_ok(nnt_dataset_remove(nnt, "d", &err), err);
    assert_int_equal(count_datasets(), 0);
}

static int stop_after(void *pieces_left, const char *source, uint64_t sent_bytes,
                      uint64_t total_bytes)
{
    assert_string_equal(source, "random:100000");
    assert_true(sent_bytes <= total_bytes && total_bytes == 3600000);
    return --*(int *)pieces_left == 0;
}

TEST(a_cancelled_upload_stores_nothing)
{
    int pieces_left = 10;
    nnt_set_upload_callback(nnt, stop_after, &pieces_left);
    assert_int_equal(nnt_dataset_add(nnt, "d", "random:100000", NNT_OPTIONS("model=m"), NULL, &err),
                     -ECANCELED);
    assert_int_equal(count_datasets(), 0);

    nnt_dataset_info *dataset;
    assert_ok(nnt_dataset_add(nnt, "d", "random:100000", NNT_OPTIONS("model=m"), &dataset, &err),
              err);
    assert_int_equal(dataset->samples, 100000);
    nnt_free(dataset);
}

TEST(training_on_a_file_gives_the_recorded_losses)
{
    uint64_t id;
    assert_ok(
        nnt_train(nnt, "m", NNT_OPTIONS("data=" DENSE "train.dat", "valid=random:5"), &id, &err),
        err);
    nnt_run_info *run;
    assert_ok(nnt_run_wait(nnt, id, &run, &err), err);
    assert_string_equal(nnt_run_state_string(run->state), "done");
    assert_int_equal(run->n_epochs, 3);
    assert_close(run->epochs[2]->train->loss, 0.210320815, 1e-4);
    assert_int_equal(run->epochs[2]->valid->samples, 5);
    assert_null(run->epochs[2]->test);
    nnt_free(run);

    nnt_run_list *runs;
    assert_ok(nnt_list_runs(nnt, NULL, &runs, &err), err);
    assert_true(runs->count == 1 && runs->items[0]->id == id);
    nnt_free(runs);
    assert_int_equal(count_datasets(), 0);
}

static const char *save_zeros(const char *name, nnt_dtype dtype, nnt_shape shape)
{
    const char *path = nnt_test_path(server, name);
    nnt_tensor zeros = {.data = (const float[64]){0}, .dtype = dtype, .shape = shape};
    assert_ok(nnt_tensor_save(path, &zeros, &err), err);
    return path;
}

TEST(data_arguments_are_resolved_or_explained)
{
    const char *x = option("data", save_zeros("x.npy", NNT_FLOAT32, (nnt_shape){2, {7, 6}}));
    const char *y = option("labels", save_zeros("y.npy", NNT_FLOAT32, (nnt_shape){2, {7, 3}}));
    nnt_score *score;
    assert_ok(nnt_eval(nnt, "m", NNT_OPTIONS(x, y), &score, &err), err);
    assert_int_equal(score->samples, 7);
    nnt_free(score);

    const char *const cases[][3] = {
        {x, NULL, "holds no labels"},
        {"data=absent", NULL, "no dataset or file is named \"absent\""},
        {"data=random:4", y, "the labels option goes with data from a file"},
        {"data=random:4", "scale=2", "the scale option goes with data from a file"},
        {"data=random:4", "stpes=2", "there is an option \"steps\""},
        {"epochs=1", NULL, "no data was given"},
    };
    for (size_t i = 0; i < NNT_COUNT(cases); i++)
        assert_refused(nnt_train(nnt, "m", NNT_OPTIONS(cases[i][0], cases[i][1]), NULL, &err), err,
                       cases[i][2]);
}

static int add_for_model(const char *source, const char *labels)
{
    return nnt_dataset_add(
        nnt, "d", source,
        NNT_OPTIONS("model=m", "append=true", labels ? option("labels", labels) : NULL), NULL,
        &err);
}

TEST(arrays_must_fit_the_model_that_is_named)
{
    const char *x = save_zeros("x.npy", NNT_FLOAT32, (nnt_shape){2, {3, 6}});
    const char *narrow = save_zeros("narrow.npy", NNT_FLOAT32, (nnt_shape){2, {3, 5}});
    const char *classes = nnt_test_path(server, "classes.npy");
    nnt_tensor numbers = {.data = (int32_t[]){2, 0, 3}, .dtype = NNT_INT32, .shape = {1, {3}}};
    assert_ok(nnt_tensor_save(classes, &numbers, &err), err);

    assert_refused(add_for_model(narrow, NULL), err, "its samples have shape (5");
    assert_refused(add_for_model(x, narrow), err, "its labels have shape (5");
    assert_refused(add_for_model(nnt_region_format(&server->region, "%s,%s", x, x), NULL), err,
                   "have 2 inputs");
    assert_refused(add_for_model(x, classes), err, "sample 2 (from 0): label 3 is out of range");
    assert_int_equal(count_datasets(), 0);

    assert_ok(add_for_model(x, save_zeros("y.npy", NNT_INT32, (nnt_shape){1, {3}})), err);
    assert_ok(nnt_eval(nnt, "m", NNT_OPTIONS("data=d"), NULL, &err), err);
}

TEST(a_large_inference_is_split_and_joined_in_order)
{
    nnt_tensor few;
    nnt_tensor expected;
    assert_ok(nnt_tensor_load(DENSE "input.npy", NNT_OPTIONS("limit=3"), &few, &err), err);
    assert_ok(nnt_tensor_load(DENSE "output.npy", NULL, &expected, &err), err);
    const size_t samples = 50000;
    float *values = nnt_region_alloc(&server->region, samples * 6, sizeof *values);
    for (size_t i = 0; i < samples * 6; i++)
        values[i] = ((const float *)few.data)[i % 18];

    nnt_tensor input = {.data = values, .dtype = NNT_FLOAT32, .shape = {2, {samples, 6}}};
    nnt_tensor outputs[2];
    assert_ok(nnt_infer(nnt, "m", &input, 1, outputs, 1, &err), err);
    assert_memory_equal(&outputs[0].shape, (&(nnt_shape){4, {samples, 1, 1, 3}}),
                        sizeof(nnt_shape));
    for (size_t i = 0; i < samples * 3; i++)
        assert_close(((const float *)outputs[0].data)[i], ((const float *)expected.data)[i % 9],
                     1e-4);
    nnt_tensor_clear(&outputs[0]);

    input.shape = (nnt_shape){2, {samples / 2, 12}};
    assert_refused(nnt_infer(nnt, "m", &input, 1, outputs, 1, &err), err, "shape 25000:12");
    assert_refused(nnt_infer(nnt, "m", &few, 1, outputs, 2, &err), err, "2 outputs were asked for");
    assert_ok(nnt_status(nnt, NULL, &err), err);
    nnt_tensor_clear(&few);
    nnt_tensor_clear(&expected);
}

static int stop_once_stepping(void *context, const nnt_run_info *run)
{
    (void)context;
    return run->steps > 0;
}

TEST(a_run_outlives_its_watch_and_saves_checkpoints)
{
    uint64_t id;
    assert_ok(nnt_train(nnt, "m", NNT_OPTIONS(ENDLESS), &id, &err), err);
    assert_int_equal(nnt_run_watch(nnt, id, stop_once_stepping, NULL, NULL, &err), -ECANCELED);
    nnt_checkpoint_info *saved;
    assert_ok(nnt_checkpoint_save(nnt, id, &saved, &err), err);
    assert_true(saved->run == id && saved->step > 0);
    assert_ok(nnt_run_cancel(nnt, id, NULL, &err), err);
    nnt_run_info *run;
    assert_ok(nnt_run_show(nnt, id, &run, &err), err);
    assert_int_equal(run->state, NNT_RUN_CANCELLED);
    nnt_free(run);

    assert_ok(nnt_checkpoint_restore(nnt, "m", saved->id, NULL, &err), err);
    nnt_checkpoint_list *list;
    assert_ok(nnt_list_checkpoints(nnt, "m", &list, &err), err);
    assert_true(list->count >= 2);
    for (size_t i = 0; i < list->count; i++) {
        assert_int_equal(list->items[i]->current, list->items[i]->id == saved->id);
        if (!list->items[i]->current)
            assert_ok(nnt_checkpoint_remove(nnt, list->items[i]->id, &err), err);
    }
    nnt_free(list);
    nnt_free(saved);
}

static int restart_and_cancel(void *restarted, const nnt_run_info *run)
{
    if (run->n_epochs == 0 || *(bool *)restarted)
        return 0;
    *(bool *)restarted = true;
    nnt_test_daemon_kill(server);
    nnt_test_daemon_start(server);
    assert_ok(nnt_run_cancel(nnt, run->id, NULL, &err), err);
    return 0;
}

TEST(a_watch_and_its_client_survive_a_restart)
{
    uint64_t id;
    assert_ok(nnt_train(nnt, "m", NNT_OPTIONS(ENDLESS), &id, &err), err);
    bool restarted = false;
    nnt_run_info *run;
    assert_ok(nnt_run_watch(nnt, id, restart_and_cancel, &restarted, &run, &err), err);
    assert_int_equal(run->state, NNT_RUN_CANCELLED);
    assert_true(run->n_epochs > 0);
    for (size_t i = 0; i < run->n_epochs; i++)
        assert_int_equal(run->epochs[i]->epoch, i + 1);
    nnt_free(run);

    nnt_client *impatient;
    assert_ok(
        nnt_connect_with(server->socket, NNT_OPTIONS("reconnect_seconds=0"), &impatient, &err),
        err);
    nnt_test_daemon_stop(server);
    assert_refused(nnt_run_wait(impatient, id, NULL, &err), err, "no daemon is listening");
    nnt_disconnect(impatient);
}

TEST(the_example_learns_its_quadrants_on_every_launch)
{
    for (int launch = 0; launch < 2; launch++) {
        nnt_test_outcome ran =
            nnt_test_run(server, "train_and_infer", NNT_TEST_DATA "/../../examples/quadrants.ini");
        assert_string_equal(ran.err, "");
        assert_int_equal(ran.status, 0);
        assert_contains(ran.out, "(0.5, 0.75) is north-east");
        assert_contains(ran.out, "(0.5, -0.5) is south-east");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVED(models_are_shown_copied_listed_and_removed),
        SERVED(an_export_replaces_its_file_only_on_success),
        SERVED(samples_from_memory_accumulate),
        SERVED(a_cancelled_upload_stores_nothing),
        SERVED(training_on_a_file_gives_the_recorded_losses),
        SERVED(data_arguments_are_resolved_or_explained),
        SERVED(arrays_must_fit_the_model_that_is_named),
        SERVED(a_large_inference_is_split_and_joined_in_order),
        SERVED(a_run_outlives_its_watch_and_saves_checkpoints),
        SERVED(a_watch_and_its_client_survive_a_restart),
        SERVED(the_example_learns_its_quadrants_on_every_launch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Reading and writing weights and optimizer state by name, against a real daemon. */
#include "base/alloc.h"
#include "tests/client/fixture.h"

static nnt_test_daemon *server;
static nnt_client *nnt;
static nnt_error err;

static void add_dense(const char *name, int inputs, int units)
{
    const char *text =
        nnt_region_format(&server->region,
                          "[model]\nloss = mse\n"
                          "[optimizer]\ntype = adam\nlearning_rate = 0.1\n"
                          "[fc]\ntype = fully_connected\ninput_shape = %d\nunit = %d",
                          inputs, units);
    const char *path = nnt_test_write_text(server, "m.ini", text);
    assert_ok(nnt_model_add(nnt, name, path, NULL, NULL, &err), err);
}

static int setup(void **state)
{
    nnt_test_daemon_setup(state);
    server = *state;
    assert_ok(nnt_connect(server->socket, &nnt, &err), err);
    add_dense("m", 2, 1);
    return 0;
}

static int teardown(void **state)
{
    nnt_disconnect(nnt);
    return nnt_test_daemon_teardown(state);
}

#define FLOATS(...)                                                                                \
    ((nnt_tensor){.data = (const float[]){__VA_ARGS__},                                            \
                  .dtype = NNT_FLOAT32,                                                            \
                  .shape = {1, {sizeof((float[]){__VA_ARGS__}) / sizeof(float)}}})

static int write_one(const char *name, nnt_tensor values)
{
    return nnt_variables_write(nnt, "m", &name, &values, 1, NULL, NULL, &err);
}

static float first_of(nnt_tensor *tensor)
{
    float value = *(const float *)tensor->data;
    nnt_tensor_clear(tensor);
    return value;
}

static float read_first(const char *name, nnt_options options)
{
    nnt_tensor values;
    assert_ok(nnt_variable_read(nnt, "m", name, options, &values, &err), err);
    return first_of(&values);
}

static float infer(nnt_tensor input)
{
    nnt_tensor output;
    assert_ok(nnt_infer(nnt, "m", &input, 1, &output, 1, &err), err);
    return first_of(&output);
}

TEST(written_weights_are_served_at_once_and_the_old_ones_stay_readable)
{
    float before = read_first("fc:weight", NULL);
    assert_close(infer(FLOATS(1, 0)), before, 1e-6);
    assert_ok(write_one("fc:weight", FLOATS(2, 3)), err);
    assert_ok(write_one("FC:bias", FLOATS(0.5F)), err);
    assert_close(infer(FLOATS(10, 100)), 320.5, 0);
    assert_close(read_first("fc:weight", NNT_OPTIONS("checkpoint=1")), before, 0);
}

TEST(written_optimizer_state_steers_the_next_update)
{
    const char *names[] = {"fc:weight", "fc:bias", "fc:bias:m", "fc:bias:v"};
    nnt_tensor values[] = {FLOATS(0, 0), FLOATS(1), FLOATS(4), FLOATS(9)};
    assert_ok(nnt_variables_write(nnt, "m", names, values, 4, NNT_OPTIONS("iteration=100000"), NULL,
                                  &err),
              err);
    nnt_variable_list *list;
    assert_ok(nnt_list_variables(nnt, "m", NULL, &list, &err), err);
    assert_int_equal(list->count, 4);
    assert_int_equal(list->iteration, 100000);
    assert_string_equal(list->items[2]->name, "fc:bias:m");
    assert_true(list->items[2]->is_optimizer_state && !list->items[1]->is_optimizer_state);
    nnt_free(list);

    /* The output equals the label, so the gradient is 0 and only the moments move the bias. */
    uint64_t run;
    assert_ok(nnt_dataset_append(nnt, "d", &FLOATS(1, 1), &FLOATS(1), &err), err);
    assert_ok(nnt_train(nnt, "m", NNT_OPTIONS("data=d", "continue_train=true"), &run, &err), err);
    assert_ok(nnt_run_wait(nnt, run, NULL, &err), err);
    assert_close(read_first("fc:bias:m", NULL), 0.9 * 4, 1e-6);
    assert_close(read_first("fc:bias", NULL), 1 - 0.1 * 0.9 * 4 / sqrt(0.999 * 9), 1e-5);
}

TEST(a_weight_larger_than_a_frame_makes_the_round_trip)
{
    const size_t rows = 2100;
    const size_t columns = 2001;
    add_dense("wide", (int)rows, (int)columns);
    NNT_AUTO_FREE float *data = malloc(rows * columns * sizeof *data);
    assert_non_null(data);
    for (size_t i = 0; i < rows * columns; i++)
        data[i] = (float)i;
    nnt_tensor sent = {.data = data, .dtype = NNT_FLOAT32, .shape = {2, {rows, columns}}};
    assert_ok(
        nnt_variables_write(nnt, "wide", NNT_OPTIONS("fc:weight"), &sent, 1, NULL, NULL, &err),
        err);
    nnt_tensor got;
    assert_ok(nnt_variable_read(nnt, "wide", "fc:weight", NULL, &got, &err), err);
    assert_int_equal(nnt_shape_count(&got.shape), rows * columns);
    assert_int_equal(memcmp(got.data, sent.data, rows * columns * sizeof *data), 0);
    nnt_tensor_clear(&got);
}

TEST(a_refused_write_changes_nothing)
{
    assert_refused(write_one("fc:wieght", FLOATS(1, 2)), err, "did you mean \"fc:weight\"");
    assert_refused(write_one("fc:weight:mean", FLOATS(1, 2)), err, "no variable");
    assert_refused(write_one("fc:weight", FLOATS(1, 2, 3)), err, "its shape");
    assert_refused(write_one("fc:bias", (nnt_tensor){.data = "a", .dtype = NNT_UINT8}), err,
                   "float32");
    nnt_tensor pair[] = {FLOATS(7), FLOATS(1, NAN)};
    assert_refused(nnt_variables_write(nnt, "m", NNT_OPTIONS("fc:bias", "fc:weight"), pair, 2, NULL,
                                       NULL, &err),
                   err, "\"fc:weight\" hold NaN");
    assert_refused(
        nnt_variables_write(nnt, "m", NNT_OPTIONS("fc:bias", "fc:bias"), pair, 2, NULL, NULL, &err),
        err, "twice");
    assert_close(read_first("fc:bias", NULL), 0, 0);

    add_dense("other", 2, 1);
    assert_refused(nnt_list_variables(nnt, "m", NNT_OPTIONS("checkpoint=2"), NULL, &err), err,
                   "no checkpoint 2");
}

#define VARIABLE_TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        VARIABLE_TEST(written_weights_are_served_at_once_and_the_old_ones_stay_readable),
        VARIABLE_TEST(written_optimizer_state_steers_the_next_update),
        VARIABLE_TEST(a_weight_larger_than_a_frame_makes_the_round_trip),
        VARIABLE_TEST(a_refused_write_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Models that are described in memory, against a real daemon. */
#include "tests/client/fixture.h"

static nnt_test_daemon *server;
static nnt_client *nnt;
static nnt_builder *builder;
static nnt_error err;

static const char two_layers[] = "[model]\nloss = mse\n"
                                 "[optimizer]\ntype = sgd\n"
                                 "[in]\ntype = input\ninput_shape = 4\n"
                                 "[hidden]\ntype = fully_connected\nunit = 5\nactivation = relu\n"
                                 "[out]\ntype = fully_connected\nunit = 2\n";

static int setup(void **state)
{
    nnt_test_daemon_setup(state);
    server = *state;
    assert_ok(nnt_connect(server->socket, &nnt, &err), err);
    assert_ok(nnt_builder_new(NULL, &builder, &err), err);
    assert_ok(nnt_builder_add_layer(builder, "input", "in", NNT_OPTIONS("input_shape=4"), &err),
              err);
    return 0;
}

static int teardown(void **state)
{
    nnt_builder_free(builder);
    nnt_disconnect(nnt);
    return nnt_test_daemon_teardown(state);
}

static const char *exported_ini(const char *model)
{
    const char *path = nnt_test_path(server, "exported.ini");
    assert_ok(nnt_model_export(nnt, model, path, NULL, &err), err);
    return nnt_test_read(server, path, NULL);
}

static void add_dense(const char *name, nnt_options keys)
{
    assert_ok(nnt_builder_add_layer(builder, "fully_connected", name, keys, &err), err);
}

TEST(a_built_model_equals_the_one_that_a_file_describes)
{
    add_dense("out", NNT_OPTIONS("unit=9"));
    assert_ok(nnt_builder_insert_layer(builder, "OUT", "fully_connected", "hidden",
                                       NNT_OPTIONS(" unit = 5 ", "activation=relu"), &err),
              err);
    assert_ok(nnt_builder_set(builder, "out", NNT_OPTIONS("unit=2"), &err), err);
    assert_ok(nnt_builder_set(builder, "model", NNT_OPTIONS("loss=mse"), &err), err);
    assert_ok(nnt_builder_set(builder, "optimizer", NNT_OPTIONS("type=sgd"), &err), err);
    assert_ok(nnt_model_build(nnt, "built", builder, NNT_OPTIONS("seed=3"), NULL, &err), err);

    const char *path = nnt_test_write_text(server, "m.ini", two_layers);
    assert_ok(nnt_model_add(nnt, "read", path, NNT_OPTIONS("seed=3"), NULL, &err), err);
    nnt_score *built;
    nnt_score *read;
    assert_ok(nnt_eval(nnt, "built", NNT_OPTIONS("data=random:8", "seed=1"), &built, &err), err);
    assert_ok(nnt_eval(nnt, "read", NNT_OPTIONS("data=random:8", "seed=1"), &read, &err), err);
    assert_true(built->loss > 0 && built->loss == read->loss);
    assert_contains(exported_ini("built"), "type = sgd");
    nnt_free(built);
    nnt_free(read);
}

TEST(the_layers_of_a_stored_model_can_be_walked_to_build_another)
{
    nnt_model_info *model;
    const char *path = nnt_test_write_text(server, "m.ini", two_layers);
    assert_ok(nnt_model_add(nnt, "read", path, NULL, &model, &err), err);
    const nnt_layer_info *hidden = model->layers[1];
    assert_int_equal(hidden->n_settings, 2);
    assert_string_equal(hidden->settings[0], "unit=5");
    assert_ok(nnt_builder_add_layer(builder, hidden->type, NULL, hidden->settings, &err), err);
    nnt_free(model);

    assert_ok(nnt_model_build(nnt, "front", builder, NULL, &model, &err), err);
    assert_string_equal(model->layers[1]->name, "fully_connected_1");
    assert_int_equal(model->parameters, 4 * 5 + 5);
    nnt_free(model);
}

TEST(a_file_and_a_backbone_can_be_built_upon_again_and_again)
{
    nnt_test_write_text(server, "part.ini", "[wide]\ntype = fully_connected\nunit = 3\n");
    nnt_builder_free(builder);
    assert_ok(nnt_builder_new(nnt_test_write_text(server, "m.ini", two_layers), &builder, &err),
              err);
    assert_ok(nnt_builder_add_layer(builder, NULL, "head", NNT_OPTIONS("backbone=part.ini"), &err),
              err);
    for (const char *const *name = NNT_OPTIONS("first", "second"); *name; name++) {
        nnt_model_info *model;
        assert_ok(nnt_model_build(nnt, *name, builder, NULL, &model, &err), err);
        assert_int_equal(model->parameters, (4 * 5 + 5) + (5 * 2 + 2) + (2 * 3 + 3));
        nnt_free(model);
    }
}

TEST(a_mistake_is_named_and_leaves_the_builder_as_it_was)
{
    assert_refused(nnt_builder_add_layer(builder, "dropout", "IN", NULL, &err), err, "already");
    assert_refused(nnt_builder_add_layer(builder, "dropout", "Model", NULL, &err), err, "cannot");
    assert_refused(nnt_builder_add_layer(builder, "dropout", "d", NNT_OPTIONS("rate"), &err), err,
                   "[d]: expected key=value");
    assert_refused(nnt_builder_set(builder, "d", NNT_OPTIONS("a=b"), &err), err, "no layer");
    assert_refused(nnt_builder_insert_layer(builder, "d", "dropout", NULL, NULL, &err), err,
                   "no layer");

    add_dense("out", NNT_OPTIONS("unit=many"));
    assert_refused(nnt_model_build(nnt, "m", builder, NULL, NULL, &err), err, "[out] unit");
    assert_ok(nnt_builder_set(builder, "out", NNT_OPTIONS("unit=1"), &err), err);
    assert_ok(nnt_model_build(nnt, "m", builder, NULL, NULL, &err), err);
}

#define BUILDER_TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        BUILDER_TEST(a_built_model_equals_the_one_that_a_file_describes),
        BUILDER_TEST(the_layers_of_a_stored_model_can_be_walked_to_build_another),
        BUILDER_TEST(a_file_and_a_backbone_can_be_built_upon_again_and_again),
        BUILDER_TEST(a_mistake_is_named_and_leaves_the_builder_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

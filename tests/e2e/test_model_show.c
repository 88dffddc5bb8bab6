/* A model in its three levels of detail, and as a graph. */
#include <string.h>

#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

static const char residual_path[] = NNT_TEST_DATA "/cases/onnx/residual_cnn/model.onnx";

static void add_with_backbone(nnt_test_daemon *d, const char *name)
{
    nnt_test_write_text(d, "base.ini",
                        "[halves]\ntype = split\naxis = 3\nsplit_number = 2\n"
                        "[inner]\ntype = fully_connected\nunit = 5\ninput_layers = halves(1)\n");
    nnt_test_write_text(d, "top.ini",
                        "[model]\nloss = mse\n"
                        "[first]\ntype = fully_connected\ninput_shape = 3\nunit = 4\n"
                        "[base]\nbackbone = base.ini\ntrainable = false\n"
                        "[last]\ntype = concat\naxis = 3\ninput_layers = inner, halves(0)\n");
    ctl(d, "model", "add", name, "top.ini");
}

DAEMON_TEST(each_level_adds_to_the_one_before)
{
    add_with_backbone(d, "levels");
    const char *model = ctl(d, "model", "show", "levels");
    const char *layer = ctl(d, "model", "show", "levels", "--detail", "layer");
    assert_string_equal(ctl(d, "model", "show", "levels", "--detail", "model"), model);
    assert_null(strstr(model, "unit=5"));
    assert_mentions(layer, model, "inner (fully_connected)", "base.ini", "halves  1:1:2", "unit=5");
    assert_null(strstr(layer, "inner:weight"));
    assert_mentions(ctl(d, "model", "show", "levels", "--detail", "tensor"), "unit=5",
                    "first:weight  3:4  12 values\n", "inner:weight  2:5  10 values, not trained");

    assert_false(has_key(ctl_json(d, "model", "show", "levels"), "nodes"));
    const char *json = ctl_json(d, "model", "show", "levels", "--detail", "tensor");
    assert_string_equal(text_at(d, json, "nodes.0.kind"), "input");
    assert_string_equal(text_at(d, json, "nodes.1.backbone"), "null");
    assert_string_equal(text_at(d, json, "nodes.3.backbone"), "base.ini");
    assert_string_equal(text_at(d, json, "nodes.3.inputs.0.output"), "1");
    assert_string_equal(text_at(d, json, "nodes.3.weights.1.name"), "inner:bias");

    assert_mentions(ctl_misuse(d, "model", "show", "levels", "--detail", "all"), "or tensor");
    assert_mentions(ctl_misuse(d, "model", "show", "levels", "--dot", "--json"), "--dot");
}

DAEMON_TEST(dot_has_shapes_on_edges_and_a_cluster_for_a_backbone)
{
    add_with_backbone(d, "drawn");
    const char *dot = ctl(d, "model", "show", "drawn", "--dot");
    assert_mentions(dot, "digraph model {", "n0 -> n1 [label=\" 1:1:3\"]",
                    "n2 -> n3 [label=\" 1:1:2\"]", "n4 -> out4 [label=\" 1:1:7\"]");
    const char *start = strstr(dot, "subgraph cluster_");
    assert_non_null(start);
    const char *cluster = text_of(d, "%.*s", (int)strcspn(start, "}"), start);
    assert_mentions(cluster, "\"base.ini\"", "halves", "inner");
    assert_null(strstr(cluster, "first"));
    assert_null(strstr(cluster, "last"));
}

DAEMON_TEST(a_network_shows_its_operators_with_their_shapes_and_weights)
{
    ctl(d, "model", "add", "residual", residual_path);
    const char *json = ctl_json(d, "model", "show", "residual", "--detail", "tensor");
    assert_int_equal(length_at(json, "layers"), 1);
    assert_int_equal(length_at(json, "nodes"), 11);
    assert_string_equal(text_at(d, json, "nodes.1.weights.0.name"), "net:a.weight");
    assert_string_equal(text_at(d, json, "nodes.5.type"), "Add");
    assert_string_equal(text_at(d, json, "nodes.5.inputs.0.node"), "3");
    assert_string_equal(text_at(d, json, "nodes.5.inputs.1.node"), "4");
    assert_string_equal(text_at(d, json, "nodes.8.outputs.0.shape.1"), "54");
    assert_string_equal(text_at(d, json, "nodes.10.kind"), "layer");
}

DAEMON_TEST(a_network_may_follow_a_layer)
{
    const char *text = text_of(d,
                               "[model]\nbatch_size = 4\n[in]\ntype = input\n"
                               "input_shape = 3:12:12\n[body]\nbackbone = %s\n",
                               residual_path);
    ctl(d, "model", "add", "fed", nnt_test_write_text(d, "fed.ini", text));
    assert_mentions(ctl(d, "model", "show", "fed", "--detail", "layer"),
                    "/a/Conv (Conv), in body\n  reads     in  3:12:12\n  gives     1:6:6:6\n");
}

DAEMON_TEST(names_from_a_file_stay_text)
{
    static const char plain[] = "/MaxPool";
    static const char hostile[sizeof plain] = "\"]\\N&\033\n;";
    size_t size_bytes;
    char *bytes = (char *)nnt_test_read(d, residual_path, &size_bytes);
    for (char *at; (at = memmem(bytes, size_bytes, plain, sizeof plain - 1));)
        memcpy(at, hostile, sizeof plain - 1);
    ctl(d, "model", "add", "odd", nnt_test_write(d, "odd.onnx", bytes, size_bytes));
    assert_mentions(ctl(d, "model", "show", "odd", "--dot"), "\"\\\"]\\\\N&amp;??;\\nMaxPool\"]");
    assert_null(strchr(ctl(d, "model", "show", "odd", "--detail", "tensor"), '\033'));
}

DAEMON_TEST(class_names_are_shown_once_training_has_given_them)
{
    add_classifier(d, "named");
    assert_int_equal(length_at(ctl_json(d, "model", "show", "named"), "classes"), 0);
    nnt_test_write_text(d, "pets.csv", "a,b,c,d,pet\n1,0,0,0,cat\n0,1,0,0,dog\n0,0,1,1,eel\n");
    ctl(d, "train", "named", "--data", "pets.csv", "--label", "pet", "--batch-size", "3");
    assert_mentions(ctl(d, "model", "show", "named"), "cat, dog, eel\n", "columns=a,b,c,d");
    assert_string_equal(text_at(d, ctl_json(d, "model", "show", "named"), "classes.2"), "eel");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_level_adds_to_the_one_before),
        cmocka_unit_test(dot_has_shapes_on_edges_and_a_cluster_for_a_backbone),
        cmocka_unit_test(a_network_shows_its_operators_with_their_shapes_and_weights),
        cmocka_unit_test(a_network_may_follow_a_layer),
        cmocka_unit_test(names_from_a_file_stay_text),
        cmocka_unit_test(class_names_are_shown_once_training_has_given_them),
    };
    return cmocka_run_group_tests(tests, nnt_test_daemon_setup, nnt_test_daemon_teardown);
}

/* ONNX files and their external data reach the daemon, but only from the model's folder. */
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"
#include "tests/support/onnx_bytes.h"

enum {
    WIDTH = 300
};

static void write_bytes(nnt_test_daemon *d, const char *name, bytes content)
{
    nnt_test_write(d, name, content.data, content.size);
}

static void write_data(nnt_test_daemon *d, const char *name, float value)
{
    float values[WIDTH];
    for (size_t i = 0; i < WIDTH; i++)
        values[i] = value;
    nnt_test_write(d, name, values, sizeof values);
}

/* y = x + w, with w at that location. */
static void write_model(nnt_test_daemon *d, const char *name, const char *location)
{
    bytes weight = onnx_initializer("w", 1, WIDTH, onnx_external(location, "0"));
    write_bytes(d, name, onnx_model(17, WIDTH, join(weight, onnx_add("x", "w", "y"))));
}

static void make_folder(nnt_test_daemon *d, const char *name)
{
    assert_int_equal(mkdir(nnt_test_path(d, name), 0700), 0);
}

static void make_link(nnt_test_daemon *d, const char *name, const char *target)
{
    assert_int_equal(symlink(target, nnt_test_path(d, name)), 0);
}

static void assert_adds(nnt_test_daemon *d, const char *model, double sum)
{
    static const float zeros[WIDTH];
    write_npy(d, "zeros.npy", "<f4", "(1, 300)", zeros, sizeof zeros);
    assert_close(outputs_of(d, model, "zeros.npy").values[WIDTH - 1], sum, 0);
}

DAEMON_TEST(hundreds_of_data_files_are_sent)
{
    make_folder(d, "parts");
    bytes graph = {0};
    const char *sum = "x";
    for (int i = 1; i <= 200; i++) {
        const char *name = text_of(d, "parts/%d", i);
        const char *next = i == 200 ? "y" : text_of(d, "sum%d", i);
        write_data(d, name, (float)i);
        graph = join(graph, onnx_initializer(name, 1, WIDTH, onnx_external(name, "0")),
                     onnx_add(sum, name, next));
        sum = next;
    }
    write_bytes(d, "many.onnx", onnx_model(17, WIDTH, graph));
    ctl(d, "model", "add", "many", "many.onnx");
    assert_adds(d, "many", 20100);
}

DAEMON_TEST(a_cache_of_links_is_followed)
{
    make_folder(d, "blobs");
    make_folder(d, "snapshot");
    write_model(d, "blobs/1", "m.data");
    write_data(d, "blobs/2", 3);
    make_link(d, "snapshot/m.onnx", "../blobs/1");
    make_link(d, "snapshot/m.data", "../blobs/2");
    ctl(d, "model", "add", "cached", "snapshot/m.onnx");
    assert_adds(d, "cached", 3);
}

DAEMON_TEST(data_outside_the_folder_is_refused)
{
    make_folder(d, "in");
    write_data(d, "in.data", 1);
    make_link(d, "in/link", "../in.data");
    const char *const locations[] = {"../in.data", nnt_test_path(d, "in.data"), "link"};
    for (size_t i = 0; i < NNT_COUNT(locations); i++) {
        write_model(d, "in/m.onnx", locations[i]);
        assert_mentions(ctl_error(d, "model", "add", "bad", "in/m.onnx"), "in/m.onnx", locations[i],
                        "leaves the model's folder");
    }
}

DAEMON_TEST(missing_or_short_data_is_named)
{
    write_model(d, "short.onnx", "short.data");
    assert_mentions(ctl_error(d, "model", "add", "bad", "short.onnx"), "short.data", "No such");
    nnt_test_write_text(d, "short.data", "1234");
    assert_mentions(ctl_error(d, "model", "add", "bad", "short.onnx"), "short.onnx", "\"w\"",
                    "beyond the end of short.data");
}

DAEMON_TEST(backbones_may_hold_networks_at_any_depth)
{
    write_model(d, "One.ONNX", "one.data");
    write_data(d, "one.data", 1);
    write_model(d, "ten.onnx", "ten.data");
    write_data(d, "ten.data", 10);
    nnt_test_write_text(d, "inner.ini", "[second]\nbackbone = ten.onnx\n");
    nnt_test_write_text(d, "outer.ini",
                        "[first]\nBackbone = One.ONNX\n[inner]\nbackbone = inner.ini\n");
    ctl(d, "model", "add", "nested", "outer.ini");
    assert_adds(d, "nested", 11);
}

DAEMON_TEST(the_keys_of_the_only_network_need_no_prefix)
{
    bytes graph = join(onnx_add("x", "x", "twice"), onnx_add("twice", "x", "y"));
    write_bytes(d, "thrice.onnx", onnx_model(17, WIDTH, graph));
    const char *model =
        ctl_json(d, "model", "add", "cut", "thrice.onnx", "--set", "outputs=twice,y");
    assert_int_equal(length_at(model, "outputs"), 2);
}

DAEMON_TEST(a_large_mask_may_hold_infinity_and_never_trains)
{
    const float mask[WIDTH] = {0, -INFINITY};
    bytes data = pb_bytes(9, (bytes){(const char *)mask, sizeof mask});
    bytes softmax = join(pb_text(1, "masked"), pb_text(2, "y"), pb_text(4, "Softmax"));
    write_data(d, "w.data", 0);
    bytes graph = join(onnx_initializer("w", 1, WIDTH, onnx_external("w.data", "0")),
                       onnx_initializer("mask", 1, WIDTH, data), onnx_add("x", "w", "scores"),
                       onnx_add("scores", "mask", "masked"), pb_bytes(1, softmax));
    write_bytes(d, "masked.onnx", onnx_model(17, WIDTH, graph));
    ctl(d, "model", "add", "masked", "masked.onnx", "--set", "loss=mse");
    assert_mentions(ctl(d, "model", "show", "masked"), "300 are trainable");
    ctl(d, "train", "masked", "--data", "random:4");
    ctl(d, "export", "masked", "masked.bin");
    ctl(d, "model", "add", "reloaded", "masked.onnx", "--weights", "masked.bin");

    static const float zeros[WIDTH];
    write_npy(d, "zeros.npy", "<f4", "(1, 300)", zeros, sizeof zeros);
    floats y = outputs_of(d, "reloaded", "zeros.npy");
    assert_close(y.values[0], 1.0 / (WIDTH - 1), 1e-4);
    assert_close(y.values[1], 0, 1e-30);
}

DAEMON_TEST(a_filled_tensor_is_no_weight)
{
    write_data(d, "zeros.data", 0);
    bytes graph = join(onnx_initializer("zeros_like", 1, WIDTH, onnx_external("zeros.data", "0")),
                       onnx_add("x", "zeros_like", "y"));
    write_bytes(d, "filled.onnx", onnx_model(17, WIDTH, graph));
    ctl(d, "model", "add", "filled", "filled.onnx");
    assert_mentions(ctl(d, "model", "show", "filled"), "which 0 are trainable");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hundreds_of_data_files_are_sent),
        cmocka_unit_test(a_cache_of_links_is_followed),
        cmocka_unit_test(data_outside_the_folder_is_refused),
        cmocka_unit_test(missing_or_short_data_is_named),
        cmocka_unit_test(backbones_may_hold_networks_at_any_depth),
        cmocka_unit_test(the_keys_of_the_only_network_need_no_prefix),
        cmocka_unit_test(a_large_mask_may_hold_infinity_and_never_trains),
        cmocka_unit_test(a_filled_tensor_is_no_weight),
    };
    return cmocka_run_group_tests(tests, nnt_test_daemon_setup, nnt_test_daemon_teardown);
}

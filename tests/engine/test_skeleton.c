/* ONNX files become small skeletons and checked networks, or are refused. */
#include <sys/mman.h>

#include "base/io.h"
#include "engine/network/skeleton.h"
#include "engine/onnx/onnx.h"
#include "tests/support/onnx_bytes.h"

enum {
    LENGTH = 3000,
    PADDING_BYTES = 5, /* Before the file, which need not start its descriptor. */
    FLOAT_DATA = 4,
    INT32_DATA = 5,
    RAW_DATA = 9,
    DOUBLE_DATA = 10,
};

typedef struct {
    int fd;
    nnt_skeleton skeleton;
    nnt_network *network;
    nnt_error err;
} reading;

static void reading_clear(reading *r)
{
    nnt_close(&r->fd);
    nnt_network_free(r->network);
}

#define AUTO_READING __attribute__((cleanup(reading_clear))) reading

static int find_data(void *context, const char *location, const nnt_file_range **range,
                     nnt_error *err)
{
    (void)location;
    (void)err;
    *range = context;
    return 0;
}

static reading read_with(bytes model, bytes external)
{
    reading r = {.fd = memfd_create("onnx", MFD_CLOEXEC)};
    bytes all = join(model, external);
    assert_int_equal(nnt_pwrite_all(r.fd, all.data, all.size, PADDING_BYTES), 0);
    nnt_file_range data = {PADDING_BYTES + model.size, external.size};
    nnt_network_file file = {r.fd, {PADDING_BYTES, model.size}, find_data, &data, 0};
    if (nnt_onnx_skeleton(&file, &onnx_region, &r.skeleton, &r.err) == 0)
        assert_ok(nnt_network_new(r.skeleton.data, r.skeleton.size_bytes, &r.network, &r.err),
                  r.err);
    return r;
}

static void assert_refused(bytes model, const char *reason)
{
    AUTO_READING r = read_with(model, (bytes){"0123456789abcdef", 16});
    assert_null(r.network);
    assert_contains(r.err.message, reason);
}

static bytes adding(int type, int64_t length, bytes data)
{
    return onnx_model(17, length,
                      join(onnx_initializer("w", type, length, data), onnx_add("x", "w", "y")));
}

/* Zeros, and then one element. */
static bytes ending_with(const void *element, size_t size)
{
    static const char zeros[LENGTH * sizeof(double)];
    return join((bytes){zeros, (LENGTH - 1) * size}, (bytes){element, size});
}

static void assert_ends_with(const reading *r, const nnt_stored_array *array, float last)
{
    static float values[LENGTH];
    nnt_error err;
    assert_ok(nnt_stored_array_load(array, r->fd, 1, LENGTH - 1, values, &err), err);
    assert_true(values[0] == 0 && values[LENGTH - 2] == last);
}

static const nnt_stored_array *weight_of(const reading *r)
{
    if (!r->network)
        fail_msg("%s", r->err.message);
    assert_non_null(r->network);
    return r->network->values[nnt_network_find(r->network, "w")].stored;
}

TEST(large_floats_of_every_kind_stay_in_the_file)
{
    bytes floats = ending_with(&(float){1.5F}, 4);
    bytes doubles = ending_with(&(double){1.5}, 8);
    const bytes models[] = {
        adding(NNT_ONNX_FLOAT, LENGTH, pb_bytes(RAW_DATA, floats)),
        adding(NNT_ONNX_FLOAT, LENGTH, pb_bytes(FLOAT_DATA, floats)),
        adding(NNT_ONNX_FLOAT, LENGTH, onnx_external("data", "0")),
        adding(NNT_ONNX_DOUBLE, LENGTH, pb_bytes(RAW_DATA, doubles)),
        adding(NNT_ONNX_DOUBLE, LENGTH, pb_bytes(DOUBLE_DATA, doubles)),
        adding(NNT_ONNX_FLOAT16, LENGTH, pb_bytes(RAW_DATA, ending_with("\x00\x3e", 2))),
        adding(NNT_ONNX_BFLOAT16, LENGTH, pb_bytes(RAW_DATA, ending_with("\xc0\x3f", 2))),
    };
    for (size_t i = 0; i < NNT_COUNT(models); i++) {
        AUTO_READING r = read_with(models[i], floats);
        assert_ends_with(&r, weight_of(&r), 1.5F);
        assert_true(r.skeleton.size_bytes < 200);
    }
}

TEST(a_constant_node_leaves_its_floats_too_and_comments_are_dropped)
{
    bytes floats = ending_with(&(float){2}, 4);
    bytes tensor = onnx_vector("", NNT_ONNX_FLOAT, LENGTH, pb_bytes(RAW_DATA, floats));
    bytes node = join(pb_text(2, "y"), pb_text(4, "Constant"), pb_bytes(6, floats),
                      pb_bytes(5, join(pb_text(1, "value"), pb_bytes(5, tensor))));
    AUTO_READING r =
        read_with(onnx_model(17, 1, join(pb_bytes(1, node), pb_bytes(13, floats))), (bytes){0});
    assert_non_null(r.network);
    assert_ends_with(&r, nnt_network_attribute(&r.network->nodes[0], "value")->array, 2);
    assert_true(r.skeleton.size_bytes < 200);
}

TEST(small_and_integer_tensors_come_into_the_skeleton)
{
    AUTO_READING outside = read_with(adding(NNT_ONNX_INT64, 1, onnx_external("data", "8")),
                                     (bytes){(const char *)(int64_t[]){1, -7}, 16});
    AUTO_READING listed =
        read_with(adding(NNT_ONNX_INT8, 1, pb_number(INT32_DATA, -7)), (bytes){0});
    double values[2];
    nnt_stored_array_read(weight_of(&outside), 0, 1, &values[0]);
    nnt_stored_array_read(weight_of(&listed), 0, 1, &values[1]);
    assert_true(values[0] == -7 && values[1] == -7);
}

TEST(nodes_are_put_after_those_that_they_read)
{
    bytes graph = join(onnx_add("a", "b", "y"), onnx_add("a", "x", "b"), onnx_add("x", "x", "a"));
    AUTO_READING r = read_with(onnx_model(17, 1, graph), (bytes){0});
    assert_non_null(r.network);
    const char *const order[] = {"a", "b", "y"};
    for (size_t i = 0; i < NNT_COUNT(order); i++) {
        assert_string_equal(r.network->nodes[i].name, order[i]);
        assert_int_equal(r.network->values[nnt_network_find(r.network, order[i])].producer, i);
    }
}

TEST(inconsistent_graphs_are_refused)
{
    bytes sum = onnx_add("x", "x", "y");
    assert_refused(onnx_model(17, 1, join(onnx_add("x", "a", "y"), onnx_add("y", "x", "a"))),
                   "cycle");
    assert_refused(onnx_model(17, 1, onnx_add("x", "a", "y")), "nothing defines the tensor \"a\"");
    assert_refused(onnx_model(17, 1, onnx_add("x", "x", "a")), "nothing defines the tensor \"y\"");
    assert_refused(onnx_model(17, 1, join(sum, sum)), "\"y\" is defined twice");
    assert_refused(onnx_model(6, 1, sum), "opset 6");
    assert_refused(onnx_model(99, 1, sum), "opset 99");
}

TEST(inconsistent_tensors_are_refused)
{
    assert_refused(adding(NNT_ONNX_FLOAT, 2, pb_text(RAW_DATA, "1234")),
                   "tensor \"w\": found 4 bytes, expected 8");
    assert_refused(adding(NNT_ONNX_FLOAT, LENGTH, (bytes){0}), "found 0 bytes");
    assert_refused(adding(NNT_ONNX_FLOAT, -1, (bytes){0}), "length -1");
    assert_refused(adding(NNT_ONNX_INT32, 1, pb_text(FLOAT_DATA, "1234")), "float_data");
    assert_refused(adding(8, 1, pb_text(RAW_DATA, "1")), "data type 8");
    assert_refused(adding(NNT_ONNX_FLOAT, 4, onnx_external("data", "1")), "beyond the end of data");
    assert_refused(adding(NNT_ONNX_FLOAT, 4, onnx_external("data", "18446744073709551615")),
                   "beyond the end");
    assert_refused(adding(NNT_ONNX_FLOAT, 4, onnx_external("data", "-4")), "expected a number");
    assert_refused(adding(NNT_ONNX_FLOAT, 4, onnx_external("", "0")), "no location");
}

TEST(other_files_are_refused)
{
    assert_refused((bytes){"", 0}, "empty");
    assert_refused((bytes){"[model]\nloss = mse\n", 19}, "no ONNX file");
    assert_refused((bytes){"version https://git-lfs.github.com/spec/v1\n", 43}, "Git LFS");
}

TEST(a_graph_that_would_take_much_memory_is_refused)
{
    bytes empty_nodes = pb_bytes(1, (bytes){0});
    for (int i = 0; i < 20; i++)
        empty_nodes = join(empty_nodes, empty_nodes);
    bytes model = onnx_model(17, 1, empty_nodes);
    nnt_network *network;
    nnt_error err;
    assert_int_equal(nnt_network_new(model.data, model.size, &network, &err), -E2BIG);
}

TEST(every_cut_is_refused_and_every_changed_byte_is_survived)
{
    bytes model = adding(NNT_ONNX_FLOAT, 2, pb_text(RAW_DATA, "12345678"));
    for (size_t at = 1; at < model.size; at++) {
        AUTO_READING cut = read_with((bytes){model.data, at}, (bytes){0});
        assert_int_equal(cut.err.code, -EINVAL);
        for (int bit = 0; bit < 8; bit++) {
            bytes changed = join(model);
            ((uint8_t *)changed.data)[at] ^= 1U << bit;
            AUTO_READING r = read_with(changed, (bytes){0});
            assert_true(r.network || r.err.code == -EINVAL);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_floats_of_every_kind_stay_in_the_file),
        cmocka_unit_test(a_constant_node_leaves_its_floats_too_and_comments_are_dropped),
        cmocka_unit_test(small_and_integer_tensors_come_into_the_skeleton),
        cmocka_unit_test(nodes_are_put_after_those_that_they_read),
        cmocka_unit_test(inconsistent_graphs_are_refused),
        cmocka_unit_test(inconsistent_tensors_are_refused),
        cmocka_unit_test(other_files_are_refused),
        cmocka_unit_test(a_graph_that_would_take_much_memory_is_refused),
        cmocka_unit_test(every_cut_is_refused_and_every_changed_byte_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

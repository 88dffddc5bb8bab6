/* safetensors files, and the adapters that travel in them. */
#include "tests/e2e/ctl.h"

#include "tests/e2e/each_file.h"
#include "tests/e2e/samples.h"

#define ENTRY(name, dtype, shape, begin, end)                                                      \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data_offsets\":[" #begin "," #end \
    "]}"
#define WEIGHT ENTRY("fc:weight", "F32", "[2,1]", 0, 8)
#define BIAS ENTRY("fc:bias", "F32", "[1]", 8, 12)

static int set_up(void **state)
{
    nnt_test_daemon_setup(state);
    nnt_test_daemon *d = *state;
    nnt_test_write_text(d, "tiny.ini", "[fc]\ntype = fully_connected\ninput_shape = 2\nunit = 1\n");
    add_blobs(d, "blobs", 16);
    add_classifier(d, "base");
    return 0;
}

static void write_file(nnt_test_daemon *d, const char *name, const char *header, const void *data,
                       size_t data_bytes)
{
    uint64_t header_bytes = strlen(header);
    size_t size_bytes = sizeof header_bytes + header_bytes + data_bytes;
    char *file = nnt_region_alloc(&d->region, size_bytes, 1);
    assert_non_null(file);
    char *end = mempcpy(file, &header_bytes, sizeof header_bytes);
    end = mempcpy(end, header, header_bytes);
    memcpy(end, data, data_bytes);
    nnt_test_write(d, name, file, size_bytes);
}

static const char *header_of(nnt_test_daemon *d, const char *name)
{
    const uint64_t *file = nnt_test_read(d, name, NULL);
    return text_of(d, "%.*s", (int)*file, (const char *)(file + 1));
}

static void expect_near(floats got, floats want)
{
    assert_int_equal(got.count, want.count);
    for (size_t i = 0; i < got.count; i++)
        assert_close(got.values[i], want.values[i], 1e-5);
}

DAEMON_TEST(every_float_type_is_read_by_name)
{
    write_file(
        d, "halves.safetensors",
        "{" ENTRY("fc:weight", "BF16", "[2,1]", 2, 6) "," ENTRY("fc:bias", "F16", "[1]", 0, 2) "}",
        (uint16_t[]){0x4200, 0x3fc0, 0xc000}, 6);
    write_file(d, "doubles.safetensors",
               "{" ENTRY("fc:weight", "F64", "[2,1]", 0, 16) "," ENTRY("fc:bias", "F64", "[1]", 16,
                                                                       24) "}",
               (double[]){1.5, -2, 3}, 24);
    const char *const models[] = {"halves", "doubles"};
    for (size_t i = 0; i < 2; i++) {
        ctl(d, "model", "add", models[i], "tiny.ini", "--weights",
            text_of(d, "%s.safetensors", models[i]));
        assert_memory_equal(weights_of(d, models[i]).values, ((float[]){1.5F, -2, 3}), 12);
    }
}

DAEMON_TEST(a_damaged_or_foreign_file_is_refused)
{
    static const struct {
        const char *header;
        size_t data_bytes;
        const char *cause;
    } cases[] = {
        {"{" WEIGHT "," BIAS "}", 10, "truncated"},
        {"{" WEIGHT "," BIAS "}", 16, "leave a gap"},
        {"{" WEIGHT ",", 8, "header is damaged"},
        {"{" WEIGHT "," WEIGHT "}", 8, "duplicate"},
        {"[]", 0, "not a JSON object"},
        {"{\"fc:weight\":3}", 0, "expected a dtype"},
        {"{" WEIGHT "," ENTRY("fc:bias", "F32", "[1]", 4, 8) "}", 8, "overlap"},
        {"{" ENTRY("fc:weight", "F32", "[3]", 0, 8) "}", 8, "need 12 bytes"},
        {"{" ENTRY("fc:weight", "F32", "[-2]", 0, 8) "}", 8, "whole numbers"},
        {"{" ENTRY("fc:weight", "F32", "[3]", 0, 12) "}", 12, "shape 3, and the model needs 2:1"},
        {"{" ENTRY("fc:weight", "I32", "[2,1]", 0, 8) "}", 8, "is I32"},
        {"{" WEIGHT "}", 8, "missing: \"fc:bias\""},
        {"{" WEIGHT "," BIAS "," ENTRY("x", "U8", "[]", 12, 13) "}", 13, "unexpected: \"x\""},
        {"{" WEIGHT "," BIAS "}", 12, "\"fc:bias\" is not a finite number"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        write_file(d, "bad.safetensors", cases[i].header, (float[]){1, 2, NAN, 4},
                   cases[i].data_bytes);
        assert_mentions(
            ctl_error(d, "model", "add", "bad", "tiny.ini", "--weights", "bad.safetensors"),
            "bad.safetensors", cases[i].cause);
    }
    assert_mentions(ctl_error(d, "model", "add", "bad", "bad.safetensors"), "but no model");
    nnt_test_write_text(d, "bad.safetensors", "This is some other file.");
    assert_mentions(ctl_error(d, "model", "add", "bad", "bad.safetensors"), "not a safetensors");
}

DAEMON_TEST(one_file_restores_a_whole_model_but_not_its_paths)
{
    ctl(d, "model", "add", "whole", "classifier.ini", "--set", "save_path=/nowhere/w.bin");
    ctl(d, "export", "whole", "whole.safetensors");
    assert_null(strstr(header_of(d, "whole.safetensors"), "nowhere"));
    assert_string_equal(text_at(d, header_of(d, "whole.safetensors"), "hidden:weight.shape.1"),
                        "16");

    const char *restored =
        ctl_json(d, "model", "add", "restored", "whole.safetensors", "--set", "epochs=7");
    assert_int_equal(number_at(restored, "epochs"), 7);
    assert_int_equal(number_at(restored, "batch_size"), 8);
    assert_true(same_bits(weights_of(d, "restored"), weights_of(d, "whole")));
}

DAEMON_TEST(adapters_are_written_apart_alone_or_merged)
{
    ctl(d, "export", "base", "base.bin", "--moments");
    ctl(d, "model", "add", "m", "classifier.ini", "--weights", "base.bin", "--set", "lora=hidden",
        "--set", "lora_rank=2", "--set", "lora_alpha=8");
    floats before = outputs_of(d, "m", "blobs.npy");
    expect_near(before, outputs_of(d, "base", "blobs.npy"));
    ctl(d, "train", "m", "--data", "blobs");
    floats after = outputs_of(d, "m", "blobs.npy");
    assert_false(same_bits(after, before));

    ctl(d, "export", "m", "alone.safetensors", "--adapters");
    const char *alone = header_of(d, "alone.safetensors");
    assert_mentions(alone, "\"hidden:weight.lora_A\":{\"dtype\":\"F32\",\"shape\":[2,4]",
                    "\"hidden:weight.lora_B\":{\"dtype\":\"F32\",\"shape\":[16,2]");
    assert_null(strstr(alone, "out:"));
    assert_null(strstr(alone, "norm:"));

    ctl(d, "export", "m", "apart.safetensors");
    ctl(d, "model", "add", "apart", "apart.safetensors");
    assert_true(same_bits(outputs_of(d, "apart", "blobs.npy"), after));

    ctl(d, "export", "m", "merged.safetensors", "--merge");
    assert_null(strstr(header_of(d, "merged.safetensors"), "lora"));
    ctl(d, "model", "add", "merged", "merged.safetensors");
    expect_near(outputs_of(d, "merged", "blobs.npy"), after);

    ctl(d, "export", "m", "merged.bin");
    ctl(d, "model", "add", "plain", "classifier.ini", "--weights", "merged.bin");
    expect_near(outputs_of(d, "plain", "blobs.npy"), after);

    assert_mentions(
        ctl_error(d, "model", "add", "new", "merged.safetensors", "--weights", "alone.safetensors"),
        "unexpected", "lora=hidden lora_rank=2 lora_alpha=8");
    assert_mentions(
        ctl_error(d, "model", "add", "new", "apart.safetensors", "--set", "lora_alpha=2"),
        "is 4 for its adapters, but 1 here");
    ctl(d, "export", "base", "base.safetensors");
    ctl(d, "model", "add", "new", "base.safetensors", "--weights", "alone.safetensors", "--set",
        "lora=hidden", "--set", "lora_rank=2", "--set", "lora_alpha=8");
    assert_true(same_bits(outputs_of(d, "new", "blobs.npy"), after));
}

static void adapted_network_travels(nnt_test_daemon *d, const char *name, const char *folder)
{
    const char *network = text_of(d, "%s/model.onnx", folder);
    const char *input = text_of(d, "%s/input.npy", folder);
    ctl(d, "model", "add", name, network, "--set", "loss=cross", "--set",
        "lora=/block/qkv/*,head.*", "--set", "learning_rate=0.01");
    ctl(d, "dataset", "add", name, text_of(d, "%s/train.npz", folder));
    floats before = outputs_of(d, name, input);
    ctl(d, "train", name, "--data", name);
    floats after = outputs_of(d, name, input);
    assert_false(same_bits(after, before));

    ctl(d, "export", name, "alone.safetensors", "--adapters");
    assert_mentions(header_of(d, "alone.safetensors"), "\"/block/qkv/MatMul.lora_A\"",
                    "\"head.lora_B.weight\"");
    assert_null(strstr(header_of(d, "alone.safetensors"), "bias"));
    ctl(d, "model", "add", "carried", network, "--set", "lora=/block/qkv/*,head.*", "--weights",
        "alone.safetensors");
    assert_true(same_bits(outputs_of(d, "carried", input), after));

    ctl(d, "export", name, "merged.safetensors", "--merge");
    ctl(d, "model", "add", "merged", "merged.safetensors");
    expect_near(outputs_of(d, "merged", input), after);

    write_file(
        d, "some.safetensors",
        "{" ENTRY("head.bias", "F32", "[5]", 0, 20) "," ENTRY("ids", "I32", "[1]", 20, 24) "}",
        (float[6]){0}, 24);
    assert_mentions(ctl_json(d, "model", "add", "some", network, "--weights", "some.safetensors"),
                    "missing", "embed.weight", "unexpected", "ids");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_float_type_is_read_by_name),
        cmocka_unit_test(a_damaged_or_foreign_file_is_refused),
        cmocka_unit_test(one_file_restores_a_whole_model_but_not_its_paths),
        cmocka_unit_test(adapters_are_written_apart_alone_or_merged),
    };
    int status = cmocka_run_group_tests(tests, set_up, nnt_test_daemon_teardown);
    return test_each_file("cases/onnx/text_encoder", adapted_network_travels) || status;
}

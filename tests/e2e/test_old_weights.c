/* Files that version 0.2 exported, with trained values of what are now a network's constants. */
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

#define KEYS "--set=loss=mse", "--set=optimizer.type=adam"

static const char network[] = OLD "model.onnx";

static double trainable(nnt_test_daemon *d, const char *model)
{
    return number_at(ctl_json(d, "model", "show", model), "trainable_parameters");
}

static void expect_old_outputs(nnt_test_daemon *d, const char *model)
{
    floats expected = read_npy(d, OLD "output.npy");
    floats found = outputs_of(d, model, OLD "input.npy");
    assert_int_equal(found.count, expected.count);
    for (size_t i = 0; i < expected.count; i++)
        assert_close(found.values[i], expected.values[i], 1e-6);
}

DAEMON_TEST(each_kind_loads_whole_over_the_onnx_file)
{
    for (const char *const *file = NNT_TEST_ARGV("weights.bin", "moments.bin", "whole.safetensors",
                                                 "adapters.safetensors");
         *file; file++) {
        const char *weights = text_of(d, OLD "%s", *file);
        nnt_test_outcome added =
            ctl_exits(d, 0, "model", "add", *file, network, KEYS, "--weights", weights);
        assert_mentions(added.err, "as in version 0.2");
        expect_old_outputs(d, *file);
    }
    ctl(d, "export", "moments.bin", "again.bin", "--moments");
    floats again = read_floats(d, "again.bin");
    assert_true(same_bits(again, read_floats(d, OLD "moments.bin")));

    ctl(d, "export", "moments.bin", "again.safetensors");
    ctl(d, "model", "add", "again", network, KEYS, "--weights", "again.safetensors");
    expect_old_outputs(d, "again");
}

/* A state_dict from PyTorch holds a network's buffers too. */
DAEMON_TEST(other_programs_weights_keep_todays_constants)
{
    floats file = read_floats(d, OLD "whole.safetensors");
    size_t size_bytes = file.count * sizeof(float);
    char *key = memmem(file.values, size_bytes, "nnt.part", strlen("nnt.part"));
    assert_non_null(key);
    *key = 'x';
    nnt_test_write(d, "torch.safetensors", file.values, size_bytes);
    ctl(d, "model", "add", "torch", network, KEYS, "--weights", "torch.safetensors");
    assert_close(trainable(d, "torch"), 300, 0);
}

DAEMON_TEST(a_whole_model_keeps_its_weights)
{
    const char *file = OLD "whole.safetensors";
    ctl(d, "model", "add", "whole", file);
    expect_old_outputs(d, "whole");
}

DAEMON_TEST(todays_weights_keep_todays_constants)
{
    ctl(d, "model", "add", "new", network, KEYS);
    for (const char *const *file = NNT_TEST_ARGV("new.bin", "new.safetensors"); *file; file++) {
        ctl(d, "export", "new", *file);
        ctl(d, "model", "add", *file, network, KEYS, "--weights", *file);
        assert_close(trainable(d, *file), 300, 0);
    }
    assert_mentions(ctl_error(d, "model", "add", "bad", network, KEYS, "--set=tune=mask",
                              "--weights", "new.safetensors"),
                    "mask");
    nnt_test_write_text(d, "other.bin", "1234");
    assert_mentions(ctl_error(d, "model", "add", "bad", network, "--weights", "other.bin"),
                    "needs 2400");
}

DAEMON_TEST(constants_may_still_be_frozen_by_name)
{
    ctl(d, "model", "add", "frozen", network, KEYS, "--set=freeze=mean,net:std,mask");
    assert_close(trainable(d, "frozen"), 300, 0);
    assert_mentions(ctl_error(d, "model", "add", "bad", network, KEYS, "--set=freeze=maen"),
                    "matches no weight");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_loads_whole_over_the_onnx_file),
        cmocka_unit_test(other_programs_weights_keep_todays_constants),
        cmocka_unit_test(a_whole_model_keeps_its_weights),
        cmocka_unit_test(todays_weights_keep_todays_constants),
        cmocka_unit_test(constants_may_still_be_frozen_by_name),
    };
    return cmocka_run_group_tests(tests, nnt_test_daemon_setup, nnt_test_daemon_teardown);
}

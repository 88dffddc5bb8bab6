/* However people spell and save an INI file, it gives the same model or a clear error. The forms
 * of lines and encodings are in tests/client/test_description.c. */
#include <string.h>

#include "base/alloc.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

static const char clean[] = "[model]\nloss = mse\nbatch_size = 2\n"
                            "[optimizer]\ntype = adam\nlearning_rate = 0.05\n"
                            "[in]\ntype = input\ninput_shape = 1:4:4\n"
                            "[conv]\ntype = conv2d\ninput_layers = in\nfilters = 2\n"
                            "kernel_size = 3,2\ndisable_bias = true\nactivation = tanh\n";

static const char *write_with(nnt_test_daemon *d, const char *file, const char *old,
                              const char *new)
{
    const char *at = strstr(clean, old);
    assert_non_null(at);
    return nnt_test_write_text(
        d, file, text_of(d, "%.*s%s%s", (int)(at - clean), clean, new, at + strlen(old)));
}

/* After a step, the weights depend on every key. */
static floats trained_from(nnt_test_daemon *d, const char *name, const char *path)
{
    ctl(d, "model", "add", name, path, "--seed", "1");
    ctl(d, "train", name, "--data", "random:2", "--seed", "1");
    return weights_of(d, name);
}

DAEMON_TEST(other_spellings_give_the_same_model)
{
    static const char *const forms[][2] = {
        {"[model]", "My model\n\n# Größe, 模型, модель, 모델 \xF0\x9F\x99\x82 ±\n[MODEL]"},
        {"loss = mse\nbatch_size = 2", "LOSS = MSE\nBatch_Size = 2.0"},
        {"conv2d\ninput_layers = in", "Conv2D\ninput_layers = IN"},
        {"0.05\n[in]\ntype = input\ninput_shape = 1:4:4",
         "5E-2\n[in]\ntype = input\ninput_shape = 1 : 4 : 4"},
        {"3,2\ndisable_bias = true", "3 , 2\ndisable_bias = TRUE"},
        {"3,2\ndisable_bias = true", "[3, 2]\ndisable_bias = Yes"},
    };
    floats expected = trained_from(d, "clean", nnt_test_write_text(d, "clean.ini", clean));
    for (size_t i = 0; i < NNT_COUNT(forms); i++) {
        const char *path = write_with(d, "моя модель.INI", forms[i][0], forms[i][1]);
        assert_true(same_bits(trained_from(d, text_of(d, "form%zu", i), path), expected));
    }
}

DAEMON_TEST(a_doubtful_value_is_refused_with_its_line)
{
    static const char *const forms[][3] = {
        {"0.05", "0,05", "form.ini:6: [optimizer] learning_rate"},
        {"batch_size = 2", "batch_size = 1,000", "form.ini:3: [model] batch_size"},
        {"3,2", "3 2", "form.ini:14: [conv] kernel_size"},
        {"1:4:4", "1x4x4", "form.ini:9: [in] input_shape"},
        {"mse", "mse.", "form.ini:2: [model] loss"},
        {"mse", "ｍｓｅ", "form.ini:2: [model] loss"},
        {"mse", "", "form.ini:2: [model] loss"},
    };
    for (size_t i = 0; i < NNT_COUNT(forms); i++) {
        const char *path = write_with(d, "form.ini", forms[i][0], forms[i][1]);
        assert_mentions(ctl_error(d, "model", "add", "refused", path), forms[i][2]);
    }
}

static const char *warnings_of(nnt_test_daemon *d, const char *name, const char *path)
{
    return ctl_exits(d, 0, "model", "add", name, path).err;
}

DAEMON_TEST(a_semicolon_between_numbers_is_warned_of_with_its_line)
{
    const char *path = write_with(d, "cut.ini", "3,2", "3;2");
    assert_mentions(warnings_of(d, "cut", path), "cut.ini:14: ", "kernel_size is \"3\"", "comma");
    path = nnt_test_write_text(d, "outer.ini", "[net]\nbackbone = cut.ini\n");
    assert_mentions(warnings_of(d, "outer", path), "cut.ini:14: ");
    path = write_with(d, "comments.ini", "2\nkernel_size = 3,2", "2;two\n;1;2\nkernel_size = 3 ;2");
    assert_string_equal(warnings_of(d, "comments", path), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_spellings_give_the_same_model),
        cmocka_unit_test(a_doubtful_value_is_refused_with_its_line),
        cmocka_unit_test(a_semicolon_between_numbers_is_warned_of_with_its_line),
    };
    return cmocka_run_group_tests(tests, nnt_test_daemon_setup, nnt_test_daemon_teardown);
}

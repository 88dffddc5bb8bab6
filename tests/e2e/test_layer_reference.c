/* The reference of layers, which comes from the engine's tables. */
#include "tests/e2e/ctl.h"

DAEMON_TEST(the_manual_is_what_the_layer_table_says)
{
    const char *manual = nnt_test_read(d, NNT_TEST_DATA "/../../docs/layers.md", NULL);
    if (strcmp(manual, ctl(d, "layers", "--markdown")) != 0)
        fail_msg("docs/layers.md is out of date; run ./dev docs");
}

/* The key called `name` of the list at `path`, as JSON. */
static const char *key_named(nnt_test_daemon *d, const char *json, const char *path,
                             const char *name)
{
    for (size_t i = 0; i < length_at(json, path); i++) {
        const char *key = text_at(d, json, text_of(d, "%s.%zu", path, i));
        if (strcmp(text_at(d, key, "name"), name) == 0)
            return key;
    }
    fail_msg("no key %s in %s", name, path);
    return "";
}

DAEMON_TEST(a_type_lists_its_own_keys_and_the_shared_ones)
{
    const char *dense = ctl_json(d, "layers", "Fully_Connected");
    assert_string_equal(text_at(d, key_named(d, dense, "keys", "unit"), "required"), "true");
    const char *initializer = key_named(d, dense, "weight_keys", "weight_initializer");
    assert_string_equal(text_at(d, initializer, "default"), "xavier_uniform");
    assert_mentions(text_at(d, initializer, "choices"), "he_normal");
    assert_mentions(key_named(d, dense, "common_keys", "trainable"), "true or false");
    assert_mentions(text_at(d, dense, "common_keys"), "clip_grad_by_norm", "weight_dtype");

    assert_int_equal(length_at(ctl_json(d, "layers", "dropout"), "weight_keys"), 0);
    assert_mentions(ctl(d, "layers", "conv2d"), "filters (required)", "he_normal", "trainable");
    assert_mentions(ctl(d, "layers", "dropout", "--markdown"), "## dropout", "| `dropout_rate` |");
}

DAEMON_TEST(mistakes_are_explained)
{
    assert_mentions(ctl_error(d, "layers", "dropuot"), "did you mean \"dropout\"");
    assert_mentions(ctl_misuse(d, "layers", "--json", "--markdown"), "not both");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_manual_is_what_the_layer_table_says),
        cmocka_unit_test(a_type_lists_its_own_keys_and_the_shared_ones),
        cmocka_unit_test(mistakes_are_explained),
    };
    return cmocka_run_group_tests(tests, nnt_test_daemon_setup, nnt_test_daemon_teardown);
}

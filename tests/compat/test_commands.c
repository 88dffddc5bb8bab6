/* Today's nntctl and nntd, on each release's state folder, give what that release's did. */
#include "tests/compat/match.h"
#include "tests/compat/recording.h"

enum {
    MAX_WORDS = 32
};

static void expect_same_file(nnt_test_daemon *d, const char *name, const json_t *contents)
{
    size_t recorded_bytes;
    size_t size_bytes;
    const void *recorded = bytes_of(d, contents, &recorded_bytes);
    const void *written = nnt_test_read(d, name, &size_bytes);
    assert_int_equal(size_bytes, recorded_bytes);
    assert_memory_equal(written, recorded, size_bytes);
}

static void repeat_command(nnt_test_daemon *d, const json_t *command)
{
    const json_t *arguments = json_object_get(command, "arguments");
    const char *argv[MAX_WORDS] = {"nntctl"};
    const char *line = "nntctl";
    assert_true(json_array_size(arguments) < MAX_WORDS - 1);
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        argv[i + 1] = json_string_value(json_array_get(arguments, i));
        line = text_of(d, "%s %s", line, argv[i + 1]);
    }

    int status = (int)json_integer_value(json_object_get(command, "status"));
    NNT_AUTO(json_t) output = json_loads(ctl_expect(d, status, argv).out, 0, NULL);
    bool live = json_is_true(json_object_get(command, "live"));
    nnt_error err;
    if (match_recorded(json_object_get(command, "output"), output, live, &err) < 0)
        fail_msg("%s: %s", line, err.message);

    const char *file = json_string_value(json_object_get(command, "file"));
    if (file)
        expect_same_file(d, file, json_object_get(command, "contents"));
}

static void repeat_commands(nnt_test_daemon *d, const char *release)
{
    NNT_AUTO(json_t) commands = start_on_recording(d, release, "commands.json");
    for (size_t i = 0; i < json_array_size(commands); i++)
        repeat_command(d, json_array_get(commands, i));
}

TEST(what_each_release_stored_opens_whole_and_its_commands_give_the_same_json)
{
    for_each_release(repeat_commands);
}

static bool matches(const char *recorded_text, const char *actual_text)
{
    NNT_AUTO(json_t) recorded = json_loads(recorded_text, 0, NULL);
    NNT_AUTO(json_t) actual = json_loads(actual_text, 0, NULL);
    assert_true(recorded && actual);
    return match_recorded(recorded, actual, false, NULL) == 0;
}

TEST(an_answer_may_gain_keys_but_not_lose_or_change_them)
{
    assert_true(
        matches("{\"loss\": 0.5, \"pid\": 1}", "{\"loss\": 0.50001, \"pid\": 2, \"x\": 1}"));
    assert_false(matches("{\"loss\": 0.5}", "{\"loss\": 0.51}"));
    assert_false(matches("{\"samples\": 100000}", "{\"samples\": 100001}"));
    assert_false(matches("{\"pid\": 1}", "{}"));
    assert_false(matches("{\"pid\": 1}", "{\"pid\": \"1\"}"));
    assert_false(matches("{}", "{\"error\": \"no\"}"));
    assert_false(matches("[1, 2]", "[1, 2, 3]"));
    assert_true(matches("{\"keys\": [1, 3]}", "{\"keys\": [1, 2, 3]}"));
    assert_false(matches("{\"keys\": [1, 3]}", "{\"keys\": [1, 2]}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_may_gain_keys_but_not_lose_or_change_them),
        cmocka_unit_test(what_each_release_stored_opens_whole_and_its_commands_give_the_same_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

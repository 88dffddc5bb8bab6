/* Drives nntctl as a user's script would. */
#include "tests/e2e/ctl.h"

#include <jansson.h>

#include "base/alloc.h"

NNT_DEFINE_AUTO(json_t, json_decref)

nnt_test_outcome ctl_expect(nnt_test_daemon *d, int status, const char *const *argv)
{
    nnt_test_outcome outcome = nnt_test_finish(d, nnt_test_spawn(d, argv));
    if (outcome.status != status) {
        for (const char *const *word = argv; *word; word++)
            print_error("%s ", *word);
        fail_msg("exited with %d, expected %d: %s", outcome.status, status, outcome.err);
    }
    return outcome;
}

const char *ctl_output(nnt_test_daemon *d, const char *const *argv)
{
    return ctl_expect(d, 0, argv).out;
}

void expect_parts(const char *text, const char *const *parts)
{
    for (; *parts; parts++)
        assert_contains(text, *parts);
}

/* A new reference to the value at `path`, or NULL. */
static json_t *find(const char *json, const char *path)
{
    json_error_t error;
    NNT_AUTO(json_t) root = json_loads(json, JSON_DECODE_ANY, &error);
    if (!root)
        fail_msg("not one JSON value (%s): %s", error.text, json);

    json_t *value = root;
    while (value && *path) {
        size_t length = strcspn(path, ".");
        if (json_is_array(value))
            value = json_array_get(value, strtoul(path, NULL, 10));
        else
            value = json_object_getn(value, path, length);
        path += length + (path[length] == '.');
    }
    return json_incref(value);
}

bool has_key(const char *json, const char *path)
{
    NNT_AUTO(json_t) value = find(json, path);
    return value != NULL;
}

double number_at(const char *json, const char *path)
{
    NNT_AUTO(json_t) value = find(json, path);
    if (!json_is_number(value))
        fail_msg("no number at \"%s\" in %s", path, json);
    return json_number_value(value);
}

size_t length_at(const char *json, const char *path)
{
    NNT_AUTO(json_t) value = find(json, path);
    if (!json_is_array(value))
        fail_msg("no list at \"%s\" in %s", path, json);
    return json_array_size(value);
}

const char *text_at(nnt_test_daemon *d, const char *json, const char *path)
{
    NNT_AUTO(json_t) value = find(json, path);
    if (!value)
        fail_msg("nothing at \"%s\" in %s", path, json);
    if (json_is_string(value))
        return text_of(d, "%s", json_string_value(value));
    NNT_AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY);
    return text_of(d, "%s", text);
}

const char *show_run(nnt_test_daemon *d, const char *run, const char *path)
{
    return text_at(d, ctl_json(d, "run", "show", run), path);
}

const char *start_endless_run(nnt_test_daemon *d, const char *model)
{
    const char *started = ctl_json(d, "train", model, "--data", "random:100000000", "--epochs",
                                   "1000", "--threads", "1", "--detach");
    const char *run = text_at(d, started, "run");
    nnt_test_wait_until(strcmp(show_run(d, run, "steps"), "0") != 0);
    return run;
}

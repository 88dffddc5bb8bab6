/* Whether today's answer says all that a recorded one did. Names are JSON keys and wire fields. */
#include "tests/compat/match.h"

#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* These keep their keys and types, but not their values. Each is a pattern for the end of a path,
 * such as "/run/progress/step_ms". */
static const char *const varying[] = {
    /* Times, and what the machine decides. */
    "*unix_ms", "*/step_ms", "*/uptime_ms", "*/model_ns", "*/seconds", "*/seconds_left",
    "*/stalled_seconds", "*/trained_seconds", "*/samples_per_second", "*rss_bytes",
    "*/written_bytes", "*/stored_bytes", "*/allowance_bytes", "*/reserved_bytes", "*/pid",
    "*/socket", "*/state_dir", "*/user", "*/connections", "*/runners", "*/memory_quota_bytes",
    "*/connection_quota",
    /* Wording, and what names the release. */
    "*/doc", "*/reason", "*/message", "/error", "*/warnings", "*/version", "*/protocol",
    /* How the engine goes about its work. */
    "*/profile", "/plan", "/*memory_bytes", "/arena_bytes", "/live_peak_bytes", "/activation_bytes",
    "/scratch_bytes", "/process_bytes", "/resident_variable_bytes", "/moments", "/blocks", "/ops",
    NULL};

/* These depend on how far a run has come or how the database lies, and may even be missing. */
static const char *const varying_while_live[] = {
    "*/progress", "*/state",      "*/step", "*/steps",     "*/total_*",     "*/epoch", "*/epochs",
    "*/train",    "*/checkpoint", "/id",    "/size_bytes", "/backup_piece", NULL};

/* Lists that may gain items. */
static const char *const growing[] = {"*/types", "*keys", "*/choices", "*/summary/settings", NULL};

static bool is_among(const char *path, const char *const *patterns)
{
    for (; *patterns; patterns++) {
        if (fnmatch(*patterns, path, 0) == 0)
            return true;
    }
    return false;
}

typedef struct {
    char path[256];
    bool live;
    bool varies;
} place;

static int match(const json_t *recorded, const json_t *actual, const place *at, nnt_error *err);

bool is_close_to_recorded(double recorded, double actual)
{
    return fabs(actual - recorded) <= 1e-4 + 1e-3 * fabs(recorded);
}

static int differ(const json_t *recorded, const json_t *actual, const place *at, nnt_error *err)
{
    char *before = json_dumps(recorded, JSON_ENCODE_ANY);
    char *now = json_dumps(actual, JSON_ENCODE_ANY);
    int rc = nnt_fail(err, -EINVAL, "%s was %.400s, and is %.400s", at->path, before,
                      now ? now : "missing");
    free(before);
    free(now);
    return rc;
}

static int match_object(const json_t *recorded, const json_t *actual, const place *at,
                        nnt_error *err)
{
    const char *key;
    const json_t *value;
    json_object_foreach((json_t *)recorded, key, value)
    {
        place inner = *at;
        size_t length = strlen(inner.path);
        snprintf(inner.path + length, sizeof inner.path - length, "/%s", key);
        inner.varies = at->varies || is_among(inner.path, varying);
        if (at->live && (inner.varies || is_among(inner.path, varying_while_live)))
            continue;
        NNT_TRY(match(value, json_object_get(actual, key), &inner, err));
    }
    return 0;
}

static int match_any_item(const json_t *recorded, const json_t *list, const place *at,
                          nnt_error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (match(recorded, json_array_get(list, i), at, err) == 0)
            return 0;
    }
    return differ(recorded, NULL, at, err);
}

static int match_list(const json_t *recorded, const json_t *actual, const place *at, nnt_error *err)
{
    size_t count = json_array_size(recorded);
    if (at->varies) {
        bool comparable = count > 0 && json_array_size(actual) > 0;
        return comparable ? match_any_item(json_array_get(recorded, 0), actual, at, err) : 0;
    }
    bool grows = is_among(at->path, growing);
    if (!grows && json_array_size(actual) != count)
        return differ(recorded, actual, at, err);
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(recorded, i);
        if (grows)
            NNT_TRY(match_any_item(item, actual, at, err));
        else
            NNT_TRY(match(item, json_array_get(actual, i), at, err));
    }
    return 0;
}

/* What follows the scratch folder in a path, or NULL for any other value. */
static const char *file_in(const json_t *value)
{
    return json_is_string(value) ? strstr(json_string_value(value), "/files/") : NULL;
}

static bool is_same_scalar(const json_t *recorded, const json_t *actual, bool varies)
{
    if (file_in(recorded) && file_in(actual))
        return strcmp(file_in(recorded), file_in(actual)) == 0;
    if (json_is_number(recorded) && json_is_number(actual) && varies)
        return true;
    if (json_is_real(recorded) && json_is_number(actual))
        return is_close_to_recorded(json_real_value(recorded), json_number_value(actual));
    if (!varies)
        return json_equal(recorded, actual);
    return json_typeof(recorded) == json_typeof(actual) || json_is_null(recorded) ||
           json_is_null(actual) || (json_is_boolean(recorded) && json_is_boolean(actual));
}

static int match(const json_t *recorded, const json_t *actual, const place *at, nnt_error *err)
{
    if (json_is_object(recorded) && json_is_object(actual))
        return match_object(recorded, actual, at, err);
    if (json_is_array(recorded) && json_is_array(actual))
        return match_list(recorded, actual, at, err);
    if (actual && is_same_scalar(recorded, actual, at->varies))
        return 0;
    return differ(recorded, actual, at, err);
}

int match_recorded(const json_t *recorded, const json_t *actual, bool live, nnt_error *err)
{
    const json_t *error = json_object_get(actual, "error");
    if (error && !json_object_get(recorded, "error"))
        return differ(recorded, error, &(place){.path = "the answer"}, err);
    return match(recorded, actual, &(place){.live = live}, err);
}

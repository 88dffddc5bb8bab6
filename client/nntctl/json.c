/* Output for programs. */
#include "client/nntctl/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/error.h"

/* Enough for any float32 or int32 to be read back exactly. */
enum {
    SIGNIFICANT_DIGITS = 10
};

static json_t *unless_failed(json_t *container, int jansson_status)
{
    if (jansson_status == 0)
        return container;
    json_decref(container);
    return NULL;
}

json_t *ctl_json_with(json_t *object, const char *key, json_t *value)
{
    return unless_failed(object, json_object_set_new(object, key, value));
}

json_t *ctl_json_merge(json_t *object, json_t *more)
{
    return unless_failed(object, json_object_update_new(object, more));
}

json_t *ctl_json_append(json_t *array, json_t *value)
{
    return unless_failed(array, json_array_append_new(array, value));
}

json_t *ctl_json_object(const ctl_json_member *members)
{
    json_t *object = json_object();
    for (; members->key; members++)
        object = ctl_json_with(object, members->key, members->value);
    return object;
}

json_t *ctl_json_list(const void *items, size_t count, json_t *(*convert)(const void *item))
{
    void *const *pointers = items;
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        array = ctl_json_append(array, convert(pointers[i]));
    return array;
}

json_t *ctl_json_text(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;

    NNT_AUTO_FREE char *ascii = nnt_strdup(text);
    for (char *c = ascii; c && *c; c++) {
        if ((unsigned char)*c >= 0x80)
            *c = '?';
    }
    return json_string(ascii);
}

json_t *ctl_json_text_or_null(const char *text)
{
    return *text ? ctl_json_text(text) : json_null();
}

json_t *ctl_json_texts(const char **texts, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        array = ctl_json_append(array, ctl_json_text(texts[i]));
    return array;
}

json_t *ctl_json_real(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *ctl_json_whole(uint64_t number)
{
    if (number > INT64_MAX)
        return json_sprintf("%" PRIu64, number);
    return json_integer((json_int_t)number);
}

json_t *ctl_json_whole_or_null(uint64_t number)
{
    return number ? ctl_json_whole(number) : json_null();
}

json_t *ctl_json_shape(const nnt_shape *shape)
{
    json_t *array = json_array();
    for (size_t axis = 0; axis < shape->rank; axis++)
        array = ctl_json_append(array, ctl_json_whole(shape->dims[axis]));
    return array;
}

json_t *ctl_json_score(const nnt_score *score)
{
    return CTL_JSON({"loss", ctl_json_real(score->loss)},
                    {"accuracy", ctl_json_real(score->accuracy)},
                    {"samples", ctl_json_whole(score->samples)});
}

int ctl_json_print(json_t *value, nnt_error *err)
{
    static bool has_printed;
    size_t format = JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS);
    NNT_AUTO_FREE char *text = json_dumps(value, format);
    json_decref(value);
    if (!text)
        return nnt_fail_memory(err);
    if (!has_printed)
        puts(text);
    has_printed = true;
    return 0;
}

/* Applies the user's options to whichever kind of source a name turns out to be. */
#include "client/lib/data/user_files.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/lib/data/array_classes.h"
#include "client/lib/data/array_figures.h"
#include "client/lib/data/formats.h"

typedef struct {
    const char *key;
    bool is_given;
} mention;

static const char *first_given(const mention *mentions, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (mentions[i].is_given)
            return mentions[i].key;
    }
    return NULL;
}

static const char *image_option(const nnt_reading *reading)
{
    const mention mentions[] = {{"shape", reading->shape}, {"resize", reading->resize}};
    return first_given(mentions, NNT_COUNT(mentions));
}

static const char *table_option(const nnt_reading *reading)
{
    const mention mentions[] = {
        {"label", reading->label},         {"columns", reading->columns},
        {"ignore", reading->ignore},       {"group", reading->group},
        {"window", reading->window},       {"stride", reading->stride},
        {"separator", reading->separator}, {"decimal", reading->decimal},
        {"encoding", reading->encoding},
    };
    return first_given(mentions, NNT_COUNT(mentions));
}

const char *nnt_reading_standardising(const nnt_reading *reading)
{
    const mention mentions[] = {
        {"standardise", reading->standardise},
        {"mean", reading->mean},
        {"deviation", reading->deviation},
    };
    return first_given(mentions, NNT_COUNT(mentions));
}

const char *nnt_reading_any(const nnt_reading *reading)
{
    const char *keys[] = {image_option(reading), table_option(reading),
                          nnt_reading_standardising(reading)};
    for (size_t i = 0; i < NNT_COUNT(keys); i++) {
        if (keys[i])
            return keys[i];
    }
    return reading->classes ? "classes" : NULL;
}

const Nnt__Pb__Preprocessing *nnt_reading_inherit(const nnt_reading *reading,
                                                  const Nnt__Pb__Preprocessing *known,
                                                  Nnt__Pb__Preprocessing *copy)
{
    if (!known || !reading->classes)
        return known;
    *copy = *known;
    copy->n_classes = 0;
    return copy;
}

static bool starts_with_file(const char *list)
{
    char first[PATH_MAX];
    snprintf(first, sizeof first, "%.*s", (int)strcspn(list, ","), list);
    return access(list, F_OK) == 0 || access(first, F_OK) == 0;
}

static int refuse_unused(const nnt_source *source, const nnt_reading *reading, nnt_error *err)
{
    const Nnt__Pb__Preprocessing *made = source->preprocessing;
    const char *key = image_option(reading);
    if (key && !(made && made->image))
        return nnt_fail(err, -EINVAL, "the %s option goes with images, not with %s", key,
                        source->name);
    key = table_option(reading);
    if (key && !(made && made->table))
        return nnt_fail(err, -EINVAL, "the %s option goes with a table, not with %s", key,
                        source->name);
    return 0;
}

int nnt_source_open_users(const char *name, const nnt_source_options *options, nnt_source **source,
                          nnt_error *err)
{
    nnt_source_options how = *options;
    if (how.labels && !how.reading.label && nnt_data_table.has_name(name) &&
        !starts_with_file(how.labels))
        how.reading.label = NNT_MOVE(how.labels);
    NNT_AUTO(nnt_source) made = NULL;
    NNT_TRY(nnt_source_open(name, &how, &made, err));
    NNT_TRY(refuse_unused(made, &how.reading, err));
    bool is_array = !made->preprocessing;
    NNT_TRY(nnt_source_name_classes(&made, &how, err));
    if (is_array && nnt_reading_standardising(&how.reading))
        NNT_TRY(nnt_source_standardise(&made, name, &how, err));
    *source = NNT_MOVE(made);
    return 0;
}

int nnt_source_check_kind(const nnt_source *source, const nnt_source_options *options,
                          nnt_error *err)
{
    const Nnt__Pb__Preprocessing *known = options->known;
    const Nnt__Pb__Preprocessing *made = source->preprocessing;
    if (!known || !made || options->scale != 0)
        return 0;
    if ((known->table && made->image) || (known->image && made->table))
        return nnt_fail(err, -EINVAL,
                        "the model learns from %s, unlike %s; if both hold pixels, give the scale "
                        "option",
                        known->table ? "a table" : "images", source->name);
    return 0;
}

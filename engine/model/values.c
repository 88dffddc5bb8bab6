/* The kinds of value that properties have. */
#include "engine/model/property.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/parse.h"
#include "engine/ops/window.h"

/* Defines a kind whose parser is one expression of `text`, `region` and `field`. */
#define DEFINE_KIND(name, expected, parser)                                                        \
    static int name##_parse(const nnt_property *property, char *text, nnt_region *region,          \
                            void *field)                                                           \
    {                                                                                              \
        (void)property;                                                                            \
        (void)region;                                                                              \
        return (parser);                                                                           \
    }                                                                                              \
    const nnt_value_kind name = {expected, name##_parse}

static int parse_real(const char *text, double least, double most, double *out)
{
    double value;
    if (!nnt_parse_double(text, &value) || value < least || value > most)
        return -EINVAL;
    *out = value;
    return 0;
}

/* "64.0" and "1e3" are whole numbers too. */
static int parse_whole(const char *text, size_t least, size_t most, size_t *out)
{
    double value;
    if (parse_real(text, (double)least, (double)most, &value) < 0 || value != floor(value))
        return -EINVAL;
    /* "1.000" is a thousand in much of the world, so it is refused rather than read as one. */
    const char *point = strchr(text, '.');
    if (point && strcmp(point, ".000") == 0)
        return -EINVAL;
    *out = (size_t)value;
    return 0;
}

int nnt_parse_counts(char *text, const char *separator, size_t least, size_t *counts,
                     size_t capacity)
{
    size_t found = 0;
    for (char *item; (item = strsep(&text, separator)); found++) {
        if (found == capacity || parse_whole(item, least, NNT_MAX_ELEMENTS, &counts[found]) < 0)
            return -EINVAL;
    }
    return (int)found;
}

static int parse_pair(char *text, size_t *pair)
{
    int found = nnt_parse_counts(text, ",", 1, pair, 2);
    if (found == 1)
        pair[1] = pair[0];
    return found;
}

static int parse_word(const char *text, const char **word)
{
    *word = text;
    return *text ? 0 : -EINVAL;
}

static int parse_words(char *text, nnt_region *region, nnt_words *words)
{
    size_t count = 1;
    for (const char *c = text; *c; c++)
        count += *c == ',';
    *words = (nnt_words){nnt_region_alloc(region, count, sizeof *words->items), count};
    if (!words->items)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        NNT_TRY(parse_word(strsep(&text, ","), &words->items[i]));
    return 0;
}

static int parse_weights(char *text, nnt_region *region, nnt_reals *reals)
{
    nnt_words words;
    NNT_TRY(parse_words(text, region, &words));
    *reals = (nnt_reals){nnt_region_alloc(region, words.count, sizeof(double)), words.count};
    if (!reals->items)
        return -ENOMEM;
    for (size_t i = 0; i < words.count; i++)
        NNT_TRY(parse_real(words.items[i], 0, FLT_MAX, &reals->items[i]));
    return 0;
}

/* Shapes are right-aligned in N:C:H:W, and N is ignored. */
static int parse_shapes(char *text, nnt_region *region, nnt_shapes *shapes)
{
    nnt_words words;
    NNT_TRY(parse_words(text, region, &words));
    *shapes = (nnt_shapes){nnt_region_alloc(region, words.count, sizeof(nnt_shape)), words.count};
    if (!shapes->items)
        return -ENOMEM;
    for (size_t i = 0; i < words.count; i++) {
        size_t dims[7] = {1, 1, 1};
        int found = nnt_parse_counts((char *)words.items[i], ":", 1, dims + 3, 4);
        NNT_TRY(found);
        shapes->items[i] = NNT_SHAPE(dims[found], dims[found + 1], dims[found + 2]);
    }
    return 0;
}

static int parse_padding(char *text, nnt_padding *padding)
{
    *padding = (nnt_padding){.mode = strcmp(text, "same") ? NNT_PAD_EXPLICIT : NNT_PAD_SAME};
    if (strcmp(text, "same") == 0 || strcmp(text, "valid") == 0)
        return 0;
    size_t p[4];
    switch (nnt_parse_counts(text, ",", 0, p, 4)) {
    case 1:
        *padding = (nnt_padding){.before = {p[0], p[0]}, .after = {p[0], p[0]}};
        return 0;
    case 2:
        *padding = (nnt_padding){.before = {p[0], p[1]}, .after = {p[0], p[1]}};
        return 0;
    case 4:
        *padding = (nnt_padding){.before = {p[0], p[2]}, .after = {p[1], p[3]}};
        return 0;
    default:
        return -EINVAL;
    }
}

static int parse_choice(const nnt_property *property, char *text, nnt_region *region, void *field)
{
    (void)region;
    for (int i = 0; property->choices[i]; i++) {
        if (strcmp(property->choices[i], text) == 0) {
            memcpy(field, &i, sizeof i);
            return 0;
        }
    }
    return -EINVAL;
}

const nnt_value_kind nnt_choice = {"one of its choices", parse_choice};

DEFINE_KIND(nnt_boolean, "true or false", nnt_parse_bool(text, field) ? 0 : -EINVAL);
DEFINE_KIND(nnt_count, "a whole number from 1 to 2147483647",
            parse_whole(text, 1, NNT_MAX_ELEMENTS, field));
DEFINE_KIND(nnt_index, "a whole number from 0 to 2147483647",
            parse_whole(text, 0, NNT_MAX_ELEMENTS, field));
DEFINE_KIND(nnt_axis, "1, 2 or 3", parse_whole(text, 1, 3, field));
DEFINE_KIND(nnt_count_pair, "height,width, both from 1", parse_pair(text, field));
DEFINE_KIND(nnt_real, "a number, such as -0.5", parse_real(text, -FLT_MAX, FLT_MAX, field));
DEFINE_KIND(nnt_non_negative, "a number from 0, such as 0.001",
            parse_real(text, 0, FLT_MAX, field));
DEFINE_KIND(nnt_fraction, "a number from 0 and below 1, such as 0.5",
            parse_real(text, 0, nextafterf(1, 0), field));
DEFINE_KIND(nnt_unit_range, "a number from 0 to 1, such as 0.5", parse_real(text, 0, 1, field));
DEFINE_KIND(nnt_word, "a name", parse_word(text, field));
DEFINE_KIND(nnt_word_list, "names separated by commas", parse_words(text, region, field));
DEFINE_KIND(nnt_weight_list, "numbers from 0, separated by commas",
            parse_weights(text, region, field));
DEFINE_KIND(nnt_shape_list, "a shape of up to four sizes, such as 3:32:32",
            parse_shapes(text, region, field));
DEFINE_KIND(nnt_padding_2d, "valid, same, a size, height,width or top,bottom,left,right",
            parse_padding(text, field));

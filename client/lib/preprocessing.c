/* Turns a Preprocessing message into KEY=VALUE words, named as the options for reading are. */
#include "client/lib/preprocessing.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_SETTINGS = 9,
    NUMBER_BYTES = sizeof ",-1.23456789e-308",
};

/* `word` is NULL if memory ran out. */
static bool add(nnt_preprocessing_info *out, const char *word)
{
    out->settings[out->n_settings++] = word;
    return word;
}

static char *names_word(nnt_region *region, const char *key, char *const *names, size_t count)
{
    size_t size_bytes = strlen(key) + 1;
    for (size_t i = 0; i < count; i++)
        size_bytes += 1 + strlen(names[i]);
    char *word = nnt_region_alloc(region, size_bytes, 1);
    if (!word)
        return NULL;
    char *end = stpcpy(word, key);
    for (size_t i = 0; i < count; i++) {
        *end++ = i ? ',' : '=';
        end = stpcpy(end, names[i]);
    }
    return word;
}

static char *numbers_word(nnt_region *region, const char *key, const double *numbers, size_t count)
{
    char *word = nnt_region_alloc(region, strlen(key) + 1 + count * NUMBER_BYTES, 1);
    /* The program's own locale may write decimal commas. */
    locale_t plain = word ? newlocale(LC_ALL_MASK, "C", (locale_t)0) : (locale_t)0;
    if (!plain)
        return NULL;
    locale_t before = uselocale(plain);
    char *end = stpcpy(word, key);
    for (size_t i = 0; i < count; i++)
        end += snprintf(end, NUMBER_BYTES, "%c%.9g", i ? ',' : '=', numbers[i]);
    uselocale(before);
    freelocale(plain);
    return word;
}

static bool add_figures(nnt_region *region, const Nnt__Pb__Standardisation *figures,
                        nnt_preprocessing_info *out)
{
    return add(out, numbers_word(region, "mean", figures->mean, figures->n_mean)) &&
           add(out, numbers_word(region, "deviation", figures->deviation, figures->n_deviation));
}

static bool add_image(nnt_region *region, const Nnt__Pb__ImageReading *image,
                      nnt_preprocessing_info *out)
{
    bool crops = image->resize == NNT__PB__IMAGE_READING__RESIZE__CROP;
    return add(out, nnt_region_format(region, "shape=%" PRIu32 ":%" PRIu32 ":%" PRIu32,
                                      image->channels, image->height, image->width)) &&
           add(out, crops ? "resize=crop" : "resize=stretch");
}

static bool add_table(nnt_region *region, const Nnt__Pb__TableReading *table,
                      nnt_preprocessing_info *out)
{
    bool ok = true;
    if (table->n_inputs)
        ok &= add(out, names_word(region, "columns", table->inputs, table->n_inputs));
    if (table->n_labels)
        ok &= add(out, names_word(region, "label", table->labels, table->n_labels));
    if (table->window)
        ok &= add(out, nnt_region_format(region, "window=%" PRIu32, table->window));
    if (table->window && table->stride)
        ok &= add(out, nnt_region_format(region, "stride=%" PRIu32, table->stride));
    if (table->group)
        ok &= add(out, nnt_region_format(region, "group=%s", table->group));
    return ok;
}

bool nnt_preprocessing_fill(nnt_region *region, const Nnt__Pb__Preprocessing *from,
                            nnt_preprocessing_info *out)
{
    *out = (nnt_preprocessing_info){
        .n_classes = from ? from->n_classes : 0,
        .classes = from ? (const char **)from->classes : NULL,
        .settings = nnt_region_alloc(region, MAX_SETTINGS + 1, sizeof *out->settings),
    };
    if (!out->settings || !from)
        return out->settings;
    return (!from->image || add_image(region, from->image, out)) &&
           (!from->table || add_table(region, from->table, out)) &&
           (!from->standardisation || add_figures(region, from->standardisation, out));
}

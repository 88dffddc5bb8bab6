/* Applies property tables to sections, and explains what does not fit. */
#include "engine/model/property.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "engine/model/tuning.h"

static bool is_separator(char c)
{
    return c == '\0' || strchr(",:()", c);
}

/* Drops brackets, and blanks beside a separator. Other blanks stay, so "1 0" is never read as 10.
 */
static char *tidy(const char *value, bool keep_brackets, nnt_region *region)
{
    char *text = nnt_region_alloc(region, 1, strlen(value) + 1);
    if (!text)
        return NULL;
    size_t length = 0;
    bool blank = false;
    for (; *value; value++) {
        if (isspace((unsigned char)*value) || (!keep_brackets && strchr("[]", *value))) {
            blank = true;
            continue;
        }
        if (blank && length && !is_separator(text[length - 1]) && !is_separator(*value))
            text[length++] = ' ';
        text[length++] = (char)tolower((unsigned char)*value);
        blank = false;
    }
    return text;
}

/* Gathers the words that would have been right, for a message. */
typedef struct {
    nnt_suggestion suggestion;
    char list[760];
} alternatives;

static void offer(alternatives *known, const char *word)
{
    size_t used = strlen(known->list);
    snprintf(known->list + used, sizeof known->list - used, "%s%s", used ? ", " : "", word);
    nnt_suggestion_offer(&known->suggestion, word);
}

static int refuse_word(const nnt_section *section, const char *key, const alternatives *known,
                       nnt_error *err)
{
    if (known->suggestion.nearest && strlen(known->list) > 100)
        return nnt_section_fail(section, key, err, "unknown %s \"%.100s\"%s", key,
                                known->suggestion.word, known->suggestion.hint);
    return nnt_section_fail(section, key, err, "found \"%.100s\", expected one of %s%s",
                            known->suggestion.word, known->list, known->suggestion.hint);
}

int nnt_property_choose(const nnt_section *section, const char *key, const char *word,
                        const char *(*name_at)(size_t index), nnt_error *err)
{
    alternatives known = {.suggestion.word = word};
    for (int i = 0; name_at(i); i++) {
        if (strcmp(name_at(i), word) == 0)
            return i;
        offer(&known, name_at(i));
    }
    return refuse_word(section, key, &known, err);
}

static int refuse_value(const nnt_section *section, const nnt_property *property, const char *value,
                        nnt_error *err)
{
    if (!property->choices)
        return nnt_section_fail(section, property->key, err, "found \"%.100s\", expected %s", value,
                                property->kind->expected);
    alternatives known = {.suggestion.word = value};
    for (const char *const *choice = property->choices; *choice; choice++)
        offer(&known, *choice);
    return refuse_word(section, property->key, &known, err);
}

int nnt_property_read(const nnt_section *section, const nnt_property *property, void *fields,
                      nnt_region *region, nnt_error *err)
{
    const nnt_setting *setting = nnt_section_find(section, property->key);
    const char *value = setting ? setting->value : property->fallback;
    if (!value)
        return 0;
    if (!setting && strcmp(value, NNT_REQUIRED) == 0)
        return nnt_section_fail(section, NULL, err, "the key \"%s\" is missing: %s", property->key,
                                property->doc);

    char *text = tidy(value, property->kind == &nnt_pattern_list, region);
    if (!text)
        return nnt_fail_memory(err);
    int rc = property->kind->parse(property, text, region, (char *)fields + property->offset);
    if (rc == -ENOMEM)
        return nnt_fail_memory(err);
    return rc < 0 ? refuse_value(section, property, value, err) : 0;
}

int nnt_property_check_key(const nnt_section *section, const char *key,
                           const nnt_property_group *groups, size_t n_groups, nnt_error *err)
{
    alternatives known = {.suggestion.word = key};
    for (size_t i = 0; i < n_groups; i++) {
        for (const nnt_property *row = groups[i].table; row && row->key; row++) {
            if (strcmp(row->key, key) == 0)
                return 0;
            offer(&known, row->key);
        }
    }
    if (known.suggestion.nearest)
        return nnt_section_fail(section, key, err, "unknown key%s", known.suggestion.hint);
    return nnt_section_fail(section, key, err, "unknown key; the keys here are %s", known.list);
}

int nnt_properties_read(const nnt_section *section, const nnt_property_group *groups,
                        size_t n_groups, nnt_region *region, nnt_error *err)
{
    /* Unknown keys come first: a misspelt key explains a missing one. */
    for (const nnt_setting *s = section ? section->settings : NULL; s; s = s->next)
        NNT_TRY(nnt_property_check_key(section, s->key, groups, n_groups, err));
    for (size_t i = 0; i < n_groups; i++) {
        for (const nnt_property *row = groups[i].table; row && row->key; row++)
            NNT_TRY(nnt_property_read(section, row, groups[i].fields, region, err));
    }
    return 0;
}

/* Collects sections and settings. */
#include "engine/model/description.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

nnt_description *nnt_description_new(void)
{
    return nnt_calloc(1, sizeof(nnt_description));
}

void nnt_description_free(nnt_description *description)
{
    if (!description)
        return;
    for (nnt_section *section = description->sections; section; section = section->next)
        nnt_description_free(section->backbone);
    nnt_region_clear(&description->region);
    free(description);
}

nnt_description *nnt_section_backbone(nnt_section *section)
{
    if (!section->backbone)
        section->backbone = nnt_description_new();
    return section->backbone;
}

static char *copy_text(nnt_description *description, const char *text)
{
    return nnt_region_copy(&description->region, text, strlen(text) + 1);
}

static char *copy_lower_case(nnt_description *description, const char *text)
{
    char *copy = copy_text(description, text);
    for (char *c = copy; c && *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return copy;
}

static bool copy_origin(nnt_description *description, nnt_origin origin, nnt_origin *copy)
{
    *copy = origin;
    if (origin.file)
        copy->file = copy_text(description, origin.file);
    return copy->file || !origin.file;
}

nnt_section *nnt_description_find(const nnt_description *description, const char *name)
{
    nnt_section *section = description->sections;
    while (section && strcasecmp(section->name, name) != 0)
        section = section->next;
    return section;
}

int nnt_description_open(nnt_description *description, const char *name, nnt_origin origin,
                         nnt_section **out, nnt_error *err)
{
    nnt_section **link = &description->sections;
    while (*link && strcasecmp((*link)->name, name) != 0)
        link = &(*link)->next;
    if (!*link) {
        if (description->n_sections == NNT_MAX_SECTIONS)
            return nnt_fail(err, -E2BIG, "a model has at most %d sections", NNT_MAX_SECTIONS);
        nnt_section *section = nnt_region_alloc(&description->region, 1, sizeof *section);
        const char *copy = copy_lower_case(description, name);
        if (!section || !copy || !copy_origin(description, origin, &section->origin))
            return nnt_fail_memory(err);
        section->name = copy;
        *link = section;
        description->n_sections++;
    }
    *out = *link;
    return 0;
}

const nnt_setting *nnt_section_find(const nnt_section *section, const char *key)
{
    const nnt_setting *setting = section ? section->settings : NULL;
    while (setting && strcasecmp(setting->key, key) != 0)
        setting = setting->next;
    return setting;
}

void nnt_section_remove(nnt_section *section, const char *key)
{
    for (nnt_setting **link = &section->settings; *link; link = &(*link)->next) {
        if (strcasecmp((*link)->key, key) == 0) {
            *link = (*link)->next;
            return;
        }
    }
}

int nnt_description_set(nnt_description *description, nnt_section *section, const char *key,
                        const char *value, nnt_origin origin, nnt_error *err)
{
    nnt_setting *setting = nnt_region_alloc(&description->region, 1, sizeof *setting);
    if (!setting)
        return nnt_fail_memory(err);
    setting->key = copy_lower_case(description, key);
    setting->value = copy_text(description, value);
    if (!setting->key || !setting->value || !copy_origin(description, origin, &setting->origin))
        return nnt_fail_memory(err);

    nnt_section_remove(section, key);
    size_t count = 0;
    nnt_setting **link = &section->settings;
    for (; *link; link = &(*link)->next)
        count++;
    if (count == NNT_MAX_SETTINGS)
        return nnt_section_fail(section, NULL, err, "a section has at most %d keys",
                                NNT_MAX_SETTINGS);
    *link = setting;
    return 0;
}

int nnt_section_locate(const nnt_section *section, const char *key, nnt_error *err)
{
    const nnt_setting *setting = key ? nnt_section_find(section, key) : NULL;
    nnt_origin origin = setting ? setting->origin : section->origin;
    if (key)
        nnt_error_prefix(err, "[%.200s] %.200s", section->name, key);
    else
        nnt_error_prefix(err, "[%.200s]", section->name);
    if (origin.file)
        nnt_error_prefix(err, "%.300s:%u", origin.file, origin.line);
    return err ? err->code : -EINVAL;
}

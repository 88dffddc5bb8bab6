/* Collects a description in memory, a section at a time. */
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "client/lib/description.h"
#include "client/lib/ini_entry.h"
#include "client/lib/model_add.h"
#include "proto/message.h"

struct nnt_builder {
    nnt_region region;
    Nnt__Pb__Description *description;
    char *path; /* NULL if it began with no file. */
    nnt_ini_warnings warnings;
    size_t n_generated_names;
};

NNT_DEFINE_AUTO(nnt_builder, nnt_builder_free)

static char *copy_text(nnt_builder *builder, const char *text)
{
    return nnt_region_format(&builder->region, "%s", text);
}

static int read_file(nnt_builder *builder, const char *path, nnt_error *err)
{
    NNT_TRY(nnt_description_read(path, &builder->region, &builder->description, &builder->warnings,
                                 err));
    return nnt_path_absolute(&builder->region, path, &builder->path, err);
}

int nnt_builder_new(const char *path, nnt_builder **builder, nnt_error *err)
{
    NNT_AUTO(nnt_builder) made = nnt_calloc(1, sizeof *made);
    if (!made)
        return nnt_fail_memory(err);
    if (path)
        NNT_TRY(read_file(made, path, err));
    else
        made->description = nnt_message_new(&made->region, &nnt__pb__description__descriptor);
    if (!made->description)
        return nnt_fail_memory(err);
    *builder = NNT_MOVE(made);
    return 0;
}

void nnt_builder_free(nnt_builder *builder)
{
    if (!builder)
        return;
    nnt_region_clear(&builder->region);
    free(builder);
}

/* The number of sections if there is none. */
static size_t find_section(const nnt_builder *builder, const char *name)
{
    const Nnt__Pb__Description *description = builder->description;
    size_t index = 0;
    while (index < description->n_sections &&
           strcasecmp(description->sections[index]->name, name) != 0)
        index++;
    return index;
}

static bool has_section(const nnt_builder *builder, const char *name)
{
    return find_section(builder, name) < builder->description->n_sections;
}

static int add_setting(nnt_builder *builder, Nnt__Pb__Section *section, const char *key,
                       const char *value, nnt_error *err)
{
    Nnt__Pb__Setting *setting = nnt_message_new(&builder->region, &nnt__pb__setting__descriptor);
    if (!setting)
        return nnt_fail_memory(err);
    setting->key = (char *)key;
    setting->value = (char *)value;
    if (!key || !value ||
        !nnt_description_append(&builder->region, &section->settings, &section->n_settings,
                                setting))
        return nnt_fail_memory(err);
    return 0;
}

static int add_word(nnt_builder *builder, Nnt__Pb__Section *section, const char *word,
                    nnt_error *err)
{
    char *key = copy_text(builder, word);
    if (!key)
        return nnt_fail_memory(err);
    char *equals = strchr(key, '=');
    if (equals)
        *equals = '\0';
    key = nnt_text_trim(key);
    if (!equals || !*key)
        return nnt_fail(err, -EINVAL, "[%.200s]: expected key=value, found \"%.80s\"",
                        section->name, word);
    return add_setting(builder, section, key, nnt_text_trim(equals + 1), err);
}

static int add_words(nnt_builder *builder, Nnt__Pb__Section *section, nnt_options keys,
                     nnt_error *err)
{
    size_t n_before = section->n_settings;
    int rc = 0;
    for (; rc == 0 && keys && *keys; keys++)
        rc = add_word(builder, section, *keys, err);
    if (rc < 0)
        section->n_settings = n_before;
    return rc;
}

/* Makes a section that is not yet part of the description. `type` may be NULL. */
static int make_section(nnt_builder *builder, const char *name, const char *type, nnt_options keys,
                        Nnt__Pb__Section **out, nnt_error *err)
{
    Nnt__Pb__Section *section = nnt_message_new(&builder->region, &nnt__pb__section__descriptor);
    if (!section)
        return nnt_fail_memory(err);
    section->name = copy_text(builder, name);
    if (!section->name)
        return nnt_fail_memory(err);
    if (type)
        NNT_TRY(add_setting(builder, section, "type", copy_text(builder, type), err));
    NNT_TRY(add_words(builder, section, keys, err));
    *out = section;
    return 0;
}

static int insert_section(nnt_builder *builder, size_t index, Nnt__Pb__Section *section,
                          nnt_error *err)
{
    Nnt__Pb__Description *description = builder->description;
    size_t n_later = description->n_sections - index;
    if (description->n_sections >= NNT_DESCRIPTION_MAX_SECTIONS)
        return nnt_fail(err, -E2BIG, "a model has at most %d sections",
                        NNT_DESCRIPTION_MAX_SECTIONS);
    if (!nnt_description_append(&builder->region, &description->sections, &description->n_sections,
                                section))
        return nnt_fail_memory(err);
    Nnt__Pb__Section **place = &description->sections[index];
    memmove(place + 1, place, n_later * sizeof *place);
    *place = section;
    return 0;
}

static const char *generate_name(nnt_builder *builder, const char *type)
{
    const char *name;
    do {
        name = nnt_region_format(&builder->region, "%s_%zu", type ? type : "backbone",
                                 ++builder->n_generated_names);
    } while (name && has_section(builder, name));
    return name;
}

static int add_layer_at(nnt_builder *builder, size_t index, const char *type, const char *name,
                        nnt_options keys, nnt_error *err)
{
    if (!name)
        name = generate_name(builder, type);
    if (!name)
        return nnt_fail_memory(err);
    if (!*name || nnt_section_name_is_reserved(name))
        return nnt_fail(err, -EINVAL, "a layer cannot be called \"%.200s\"", name);
    if (has_section(builder, name))
        return nnt_fail(err, -EEXIST, "there is already a layer called \"%.200s\"", name);
    Nnt__Pb__Section *section;
    NNT_TRY(make_section(builder, name, type, keys, &section, err));
    return insert_section(builder, index, section, err);
}

int nnt_builder_add_layer(nnt_builder *builder, const char *type, const char *name,
                          nnt_options keys, nnt_error *err)
{
    return add_layer_at(builder, builder->description->n_sections, type, name, keys, err);
}

static int refuse_unknown(const char *name, nnt_error *err)
{
    return nnt_fail(err, -ENOENT, "there is no layer called \"%.200s\"", name);
}

int nnt_builder_insert_layer(nnt_builder *builder, const char *before, const char *type,
                             const char *name, nnt_options keys, nnt_error *err)
{
    if (nnt_section_name_is_reserved(before) || !has_section(builder, before))
        return refuse_unknown(before, err);
    return add_layer_at(builder, find_section(builder, before), type, name, keys, err);
}

/* The last of a name, since a file may repeat a section, and the last value of a key wins. */
static Nnt__Pb__Section *last_section(const nnt_builder *builder, const char *name)
{
    const Nnt__Pb__Description *description = builder->description;
    for (size_t i = description->n_sections; i-- > 0;) {
        if (strcasecmp(description->sections[i]->name, name) == 0)
            return description->sections[i];
    }
    return NULL;
}

int nnt_builder_set(nnt_builder *builder, const char *section, nnt_options keys, nnt_error *err)
{
    Nnt__Pb__Section *existing = last_section(builder, section);
    if (existing)
        return add_words(builder, existing, keys, err);
    if (!nnt_section_name_is_reserved(section))
        return refuse_unknown(section, err);
    Nnt__Pb__Section *made;
    NNT_TRY(make_section(builder, section, NULL, keys, &made, err));
    return insert_section(builder, builder->description->n_sections, made, err);
}

int nnt_model_build(nnt_client *client, const char *name, const nnt_builder *builder,
                    nnt_options options, nnt_model_info **model, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    nnt_model_draft draft = {
        .region = &region,
        .description = nnt_description_copy(builder->description, &region),
        .path = builder->path,
        .warnings = builder->warnings,
    };
    if (!draft.description)
        return nnt_fail_memory(err);
    return nnt_model_add_draft(client, name, &draft, options, model, err);
}

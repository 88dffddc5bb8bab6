/* Checks the dataset sections and the keys that name saved weights. */
#include "client/lib/model_files.h"

#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/parse.h"
#include "base/suggest.h"

#define LEGACY_SECTION "dataset"

static const char *const set_sections[NNT_SETS] = {"train_set", "valid_set", "test_set"};
static const char *const legacy_keys[NNT_SETS] = {"traindata", "validdata", "testdata"};

/* A model's headings and keys in order, and then the settings, so that the last one wins. */
typedef struct {
    nnt_ini_entry *items;
    size_t count;
} entry_list;

static bool same(const char *name, const char *known)
{
    return name && known ? strcasecmp(name, known) == 0 : name == known;
}

static bool is_entry(const nnt_ini_entry *entry, const char *section, const char *key)
{
    return same(entry->section, section) && same(entry->key, key);
}

static int list_entries(const Nnt__Pb__Description *description, const nnt_settings *settings,
                        nnt_region *region, entry_list *list, nnt_error *err)
{
    size_t count = settings->count;
    for (size_t i = 0; i < description->n_sections; i++)
        count += 1 + description->sections[i]->n_settings;
    *list = (entry_list){.items = nnt_region_alloc(region, count, sizeof *list->items)};
    if (!list->items)
        return nnt_fail_memory(err);

    for (size_t i = 0; i < description->n_sections; i++) {
        const Nnt__Pb__Section *section = description->sections[i];
        list->items[list->count++] = nnt_ini_entry_of(section, NULL);
        for (size_t j = 0; j < section->n_settings; j++)
            list->items[list->count++] = nnt_ini_entry_of(section, section->settings[j]);
    }
    for (size_t i = 0; i < settings->count; i++) {
        nnt_ini_entry *entry = &list->items[list->count++];
        NNT_TRY(nnt_ini_entry_parse(settings->words[i], region, entry, err));
        if (same(entry->key, "backbone"))
            return nnt_ini_entry_fail(entry, err, "only the INI file can name a backbone");
    }
    return 0;
}

/* Zeroed if there is none. With `key` NULL, the section's heading. */
static nnt_ini_entry find(const entry_list *list, const char *section, const char *key)
{
    for (size_t i = list->count; i-- > 0;) {
        if (is_entry(&list->items[i], section, key))
            return list->items[i];
    }
    return (nnt_ini_entry){0};
}

/* A setting with no value turns off one of the model section's paths. */
static int read_path(const entry_list *list, const char *section, const char *key,
                     nnt_ini_entry *path, nnt_error *err)
{
    nnt_ini_entry entry = find(list, section, key);
    if (!entry.value)
        return 0;
    if (!*entry.value && (entry.file || !same(section, "model")))
        return nnt_ini_entry_fail(&entry, err, "found nothing, expected a file's path");
    *path = *entry.value ? entry : (nnt_ini_entry){0};
    return 0;
}

/* Only a section of the file needs it, so that one setting is enough to name a set. */
static int require(const entry_list *list, const char *section, const char *key, const char *doc,
                   nnt_error *err)
{
    nnt_ini_entry heading = find(list, section, NULL);
    if (heading.file && !find(list, section, key).value)
        return nnt_ini_entry_fail(&heading, err, "the key \"%s\" is missing: %s", key, doc);
    return 0;
}

/* It tunes NNTrainer's prefetching, and has no effect on results. */
static int check_buffer_size(const entry_list *list, const char *section, const char *key,
                             nnt_error *err)
{
    nnt_ini_entry entry = find(list, section, key);
    uint64_t size;
    if (entry.value && !(nnt_parse_u64(entry.value, &size) && size > 0))
        return nnt_ini_entry_fail(&entry, err, "found \"%.100s\", expected a whole number from 1",
                                  entry.value);
    return 0;
}

static int check_set_key(const nnt_ini_entry *entry, nnt_error *err)
{
    static const char *const keys[] = {"type", "path", "buffer_size"};
    nnt_suggestion suggestion = {.word = entry->key};
    for (size_t i = 0; i < NNT_COUNT(keys); i++) {
        if (same(entry->key, keys[i]))
            return 0;
        nnt_suggestion_offer(&suggestion, keys[i]);
    }
    return nnt_ini_entry_fail(
        entry, err, "unknown key; the keys here are type, path, buffer_size%s", suggestion.hint);
}

static int read_set(const entry_list *list, const char *section, nnt_ini_entry *path,
                    nnt_error *err)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].key && same(list->items[i].section, section))
            NNT_TRY(check_set_key(&list->items[i], err));
    }
    NNT_TRY(require(list, section, "type", "it must be file", err));
    nnt_ini_entry type = find(list, section, "type");
    if (type.value && !same(type.value, "file"))
        return nnt_ini_entry_fail(&type, err, "found \"%.100s\", expected file", type.value);
    NNT_TRY(require(list, section, "path", "a file of raw records", err));
    NNT_TRY(check_buffer_size(list, section, "buffer_size", err));
    return read_path(list, section, "path", path, err);
}

/* Its other keys, such as labeldata, are ignored, as in NNTrainer. */
static int read_legacy_sets(const entry_list *list, nnt_model_files *files, nnt_error *err)
{
    NNT_TRY(require(list, LEGACY_SECTION, "traindata", "a file of raw records", err));
    NNT_TRY(check_buffer_size(list, LEGACY_SECTION, "buffersize", err));
    NNT_TRY(check_buffer_size(list, LEGACY_SECTION, "buffer_size", err));
    for (size_t i = 0; i < NNT_SETS; i++)
        NNT_TRY(read_path(list, LEGACY_SECTION, legacy_keys[i], &files->sets[i], err));
    return 0;
}

int nnt_model_files_read(const Nnt__Pb__Description *description, const nnt_settings *settings,
                         nnt_region *region, nnt_model_files *files, nnt_error *err)
{
    entry_list list;
    NNT_TRY(list_entries(description, settings, region, &list, err));
    nnt_model_files found = {0};
    NNT_TRY(read_legacy_sets(&list, &found, err));
    for (size_t i = 0; i < NNT_SETS; i++)
        NNT_TRY(read_set(&list, set_sections[i], &found.sets[i], err));
    NNT_TRY(read_path(&list, "model", "save_path", &found.save, err));
    NNT_TRY(read_path(&list, "model", "save_best_path", &found.save_best, err));

    /* The runner judges this one. */
    const char *continues = find(&list, "model", "continue_train").value;
    if (continues)
        nnt_parse_bool(continues, &found.continues);
    *files = found;
    return 0;
}

static bool is_turned_off(const nnt_model_files *files, const nnt_ini_entry *entry)
{
    return (!files->save.value && is_entry(entry, "model", "save_path")) ||
           (!files->save_best.value && is_entry(entry, "model", "save_best_path"));
}

int nnt_model_files_prune_settings(const nnt_model_files *files, nnt_settings *settings,
                                   nnt_region *region, nnt_error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < settings->count; i++) {
        nnt_ini_entry entry;
        NNT_TRY(nnt_ini_entry_parse(settings->words[i], region, &entry, err));
        if (!is_turned_off(files, &entry))
            settings->words[kept++] = settings->words[i];
    }
    settings->count = kept;
    return 0;
}

void nnt_model_files_prune(const nnt_model_files *files, Nnt__Pb__Description *description)
{
    for (size_t i = 0; i < description->n_sections; i++) {
        Nnt__Pb__Section *section = description->sections[i];
        size_t kept = 0;
        for (size_t j = 0; j < section->n_settings; j++) {
            nnt_ini_entry entry = nnt_ini_entry_of(section, section->settings[j]);
            if (!is_turned_off(files, &entry))
                section->settings[kept++] = section->settings[j];
        }
        section->n_settings = kept;
    }
}

static bool is_relative_to_ini(const nnt_ini_entry *entry)
{
    bool listed = is_entry(entry, "model", "save_path");
    for (size_t i = 0; i < NNT_SETS; i++)
        listed |= is_entry(entry, LEGACY_SECTION, legacy_keys[i]);
    return listed && *entry->value;
}

static int anchor_section(Nnt__Pb__Section *section, const char *folder, nnt_region *region,
                          nnt_error *err)
{
    for (size_t i = 0; i < section->n_settings; i++) {
        Nnt__Pb__Setting *setting = section->settings[i];
        nnt_ini_entry entry = nnt_ini_entry_of(section, setting);
        if (!is_relative_to_ini(&entry))
            continue;
        setting->value = nnt_path_in(region, folder, setting->value);
        if (!setting->value)
            return nnt_fail_memory(err);
    }
    return 0;
}

static int anchor_setting(char **word, nnt_region *region, nnt_error *err)
{
    nnt_ini_entry entry;
    NNT_TRY(nnt_ini_entry_parse(*word, region, &entry, err));
    if (!is_relative_to_ini(&entry))
        return 0;
    char *path;
    NNT_TRY(nnt_path_absolute(region, entry.value, &path, err));
    *word = nnt_region_format(region, "%s.%s=%s", entry.section, entry.key, path);
    return *word ? 0 : nnt_fail_memory(err);
}

int nnt_model_files_anchor(Nnt__Pb__Description *description, nnt_settings *settings,
                           const char *folder, nnt_region *region, nnt_error *err)
{
    for (size_t i = 0; i < description->n_sections; i++)
        NNT_TRY(anchor_section(description->sections[i], folder, region, err));
    for (size_t i = 0; i < settings->count; i++)
        NNT_TRY(anchor_setting(&settings->words[i], region, err));
    return 0;
}

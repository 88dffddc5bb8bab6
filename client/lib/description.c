/* Builds a Description from what inih parses. */
#include "client/lib/description.h"

#include <ini.h>
#include <pthread.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "client/lib/ini_lines.h"
#include "proto/frame.h"
#include "proto/message.h"

typedef struct {
    const char *path;
    nnt_region *region;
    nnt_ini_lines *lines;
    Nnt__Pb__Description *description;
    nnt_ini_warnings *warnings;
    char *statement;
    unsigned line;
    size_t n_keys;
    bool has_title;
    int rc;
    nnt_error *err;
} reader;

/* inih is configured by globals. libnnt links a private copy, so an app's own inih is untouched. */
static void configure_inih(void)
{
    ini_use_stack = false;
    ini_max_line = NNT_INI_LINE_MAX_BYTES + sizeof "\r\n";
    ini_initial_alloc = ini_max_line;
    ini_stop_on_first_error = true;
    ini_allow_multiline = false;
    ini_allow_inline_comments = false;
    ini_start_comment_prefixes = "";
}

bool nnt_description_append(nnt_region *region, void *array, size_t *count, void *item)
{
    void **items;
    memcpy(&items, array, sizeof items);
    if ((*count & (*count - 1)) == 0) {
        void **grown = nnt_region_alloc(region, *count ? 2 * *count : 1, sizeof *grown);
        if (!grown)
            return false;
        for (size_t i = 0; i < *count; i++)
            grown[i] = items[i];
        items = grown;
        memcpy(array, &items, sizeof items);
    }
    items[(*count)++] = item;
    return true;
}

bool nnt_section_name_is_reserved(const char *name)
{
    static const char *const reserved[] = {"model",   "optimizer", "learningratescheduler",
                                           "dataset", "train_set", "valid_set",
                                           "test_set"};
    for (size_t i = 0; i < NNT_COUNT(reserved); i++) {
        if (strcasecmp(reserved[i], name) == 0)
            return true;
    }
    return false;
}

static Nnt__Pb__Section *copy_section(const Nnt__Pb__Section *section, nnt_region *region)
{
    Nnt__Pb__Section *copy = nnt_region_copy(region, section, sizeof *section);
    if (!copy)
        return NULL;
    copy->n_settings = 0;
    for (size_t i = 0; i < section->n_settings; i++) {
        Nnt__Pb__Setting *setting = nnt_region_copy(region, section->settings[i], sizeof *setting);
        if (!setting ||
            !nnt_description_append(region, &copy->settings, &copy->n_settings, setting))
            return NULL;
    }
    return copy;
}

Nnt__Pb__Description *nnt_description_copy(const Nnt__Pb__Description *description,
                                           nnt_region *region)
{
    Nnt__Pb__Description *copy = nnt_message_new(region, &nnt__pb__description__descriptor);
    for (size_t i = 0; copy && i < description->n_sections; i++) {
        Nnt__Pb__Section *section = copy_section(description->sections[i], region);
        if (!section ||
            !nnt_description_append(region, &copy->sections, &copy->n_sections, section))
            return NULL;
    }
    return copy;
}

static int fail_syntax(const reader *in, const char *expected)
{
    return nnt_fail(in->err, -EINVAL, "%s:%u: expected %s, found \"%.80s\"", in->path, in->line,
                    expected, in->statement);
}

static int fail_count(const reader *in, int limit, const char *what)
{
    return nnt_fail(in->err, -E2BIG, "%s:%u: a model has at most %d %s", in->path, in->line, limit,
                    what);
}

/* Not left to inih, which cuts long names short and never reports a section without keys. */
static int add_section(reader *in)
{
    char *close = strchr(in->statement, ']');
    if (!close || close[1] ||
        strspn(in->statement + 1, " \t") == (size_t)(close - in->statement - 1))
        return fail_syntax(in, "a section's name between [ and ]");
    *close = '\0';
    if (in->description->n_sections == NNT_DESCRIPTION_MAX_SECTIONS)
        return fail_count(in, NNT_DESCRIPTION_MAX_SECTIONS, "sections");

    Nnt__Pb__Section *section = nnt_region_alloc(in->region, 1, sizeof *section);
    if (!section)
        return nnt_fail_memory(in->err);
    nnt__pb__section__init(section);
    section->name = nnt_region_format(in->region, "%s", nnt_text_trim(in->statement + 1));
    section->file = (char *)in->path;
    NNT_PB_SET(section, line, in->line);
    Nnt__Pb__Description *description = in->description;
    if (!section->name || !nnt_description_append(in->region, &description->sections,
                                                  &description->n_sections, section))
        return nnt_fail_memory(in->err);
    return 0;
}

static int warn_if_cut(const reader *in, const char *key, const char *value)
{
    unsigned line = nnt_ini_lines_cut_line(in->lines);
    nnt_ini_warnings *warnings = in->warnings;
    if (!line || warnings->count == NNT_COUNT(warnings->texts))
        return 0;
    const char *text = nnt_region_format(in->region,
                                         "%s:%u: \";\" starts a comment, so %.80s is \"%.80s\"; "
                                         "write a comma for a list, or a space before a comment",
                                         in->path, line, key, value);
    if (!text)
        return nnt_fail_memory(in->err);
    warnings->texts[warnings->count++] = text;
    return 0;
}

static int add_setting(reader *in, const char *key, const char *value)
{
    if (!*key)
        return fail_syntax(in, "a key before the value");
    if (in->description->n_sections == 0)
        return fail_syntax(in, "a [section] before the first key");
    if (in->n_keys++ == NNT_DESCRIPTION_MAX_KEYS)
        return fail_count(in, NNT_DESCRIPTION_MAX_KEYS, "keys");

    Nnt__Pb__Setting *setting = nnt_region_alloc(in->region, 1, sizeof *setting);
    if (!setting)
        return nnt_fail_memory(in->err);
    nnt__pb__setting__init(setting);
    setting->key = nnt_region_format(in->region, "%s", key);
    setting->value = nnt_region_format(in->region, "%s", value);
    NNT_PB_SET(setting, line, in->line);
    Nnt__Pb__Section *section = in->description->sections[in->description->n_sections - 1];
    if (!setting->key || !setting->value ||
        !nnt_description_append(in->region, &section->settings, &section->n_settings, setting))
        return nnt_fail_memory(in->err);
    return warn_if_cut(in, key, value);
}

/* Plain words above the first section can be no setting, so nothing is lost with them. */
static bool is_title(const reader *in)
{
    return in->description->n_sections == 0 && in->statement[0] != '[' &&
           !strpbrk(in->statement, "=:");
}

static char *feed_inih(char *buffer, int size_bytes, void *context)
{
    reader *in = context;
    while (in->rc == 0) {
        in->rc = nnt_ini_lines_next(in->lines, &in->statement, &in->line, in->err);
        if (in->rc < 0 || !in->statement)
            break;
        if (is_title(in)) {
            in->has_title = true;
            continue;
        }
        if (in->statement[0] != '[') {
            snprintf(buffer, (size_t)size_bytes, "%s", in->statement);
            return buffer;
        }
        in->rc = add_section(in);
    }
    return NULL;
}

static int take_from_inih(void *context, const char *section, const char *key, const char *value)
{
    (void)section;
    reader *in = context;
    in->rc = add_setting(in, key, value);
    return in->rc == 0;
}

int nnt_description_read(const char *path, nnt_region *region, Nnt__Pb__Description **description,
                         nnt_ini_warnings *warnings, nnt_error *err)
{
    static pthread_once_t configured = PTHREAD_ONCE_INIT;
    pthread_once(&configured, configure_inih);

    NNT_AUTO(nnt_ini_lines) lines = NULL;
    NNT_TRY(nnt_ini_lines_new(path, &lines, err));
    reader in = {.region = region, .lines = lines, .warnings = warnings, .err = err};
    in.path = nnt_region_format(region, "%s", path);
    in.description = nnt_region_alloc(region, 1, sizeof *in.description);
    if (!in.path || !in.description)
        return nnt_fail_memory(err);
    nnt__pb__description__init(in.description);

    int outcome = ini_parse_stream(feed_inih, &in, take_from_inih, &in);
    NNT_TRY(in.rc);
    if (outcome < 0)
        return nnt_fail_memory(err);
    if (outcome > 0)
        return fail_syntax(&in, "[section] or key = value");
    if (in.description->n_sections == 0)
        return nnt_fail(err, -EINVAL, "%s is %s: it has no [section]", path,
                        in.has_title ? "not an INI file" : "empty");
    *description = in.description;
    return 0;
}

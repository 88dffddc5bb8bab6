/* Writes INI files. Values are kept as the text they were given in, so no digit is lost. */
#include "engine/formats/ini.h"

#include <string.h>

#include "engine/model/model.h"

#define SAVE_PATH "save_path"
#define NO_BREAK_SPACE "\xC2\xA0"

/* Takes the text, which is NULL if memory ran out. */
static int write_text(const nnt_writer *writer, char *text, nnt_error *err)
{
    NNT_AUTO_FREE char *owned = text;
    return owned ? nnt_write(writer, owned, strlen(owned), err) : nnt_fail_memory(err);
}

/* What goes on both sides of a value, or NULL if nothing can protect it. Even in quotes, a bar
 * starts the next setting and a final backslash continues the line. */
static const char *quote_for(const char *value)
{
    if (!*value || strpbrk(value, "|\r\n") || value[strlen(value) - 1] == '\\')
        return NULL;
    if (!strpbrk(value, "#;\"'") && !strstr(value, NO_BREAK_SPACE))
        return "";
    if (!strchr(value, '"'))
        return "\"";
    return strchr(value, '\'') ? NULL : "'";
}

static int write_setting(const char *section, const char *key, const char *value,
                         const nnt_writer *writer, nnt_error *err)
{
    const char *quote = quote_for(value);
    if (!quote)
        return nnt_fail(err, -EINVAL,
                        "[%s] %s: a value in an INI file cannot be empty, end in a backslash, or "
                        "hold a bar, a line break or both kinds of quote",
                        section, key);
    return write_text(writer, nnt_format("%s = %s%s%s\n", key, quote, value, quote), err);
}

static int write_settings(const nnt_section *section, const char *except, const nnt_writer *writer,
                          nnt_error *err)
{
    for (const nnt_setting *setting = section->settings; setting; setting = setting->next) {
        if (!except || strcmp(setting->key, except) != 0)
            NNT_TRY(write_setting(section->name, setting->key, setting->value, writer, err));
    }
    return 0;
}

/* NNTrainer insists on this section, and on a key in it. */
static int write_model(const nnt_section *model, const char *save_path, const nnt_writer *writer,
                       nnt_error *err)
{
    NNT_TRY(write_text(writer, nnt_format("[%s]\n", NNT_SECTION_MODEL), err));
    if (model && model->settings)
        NNT_TRY(write_settings(model, save_path ? SAVE_PATH : NULL, writer, err));
    else
        NNT_TRY(write_setting(NNT_SECTION_MODEL, "type", "NeuralNetwork", writer, err));
    return save_path ? write_setting(NNT_SECTION_MODEL, SAVE_PATH, save_path, writer, err) : 0;
}

int nnt_ini_write(const nnt_description *description, const char *save_path,
                  const nnt_writer *writer, nnt_error *err)
{
    const nnt_section *model = nnt_description_find(description, NNT_SECTION_MODEL);
    NNT_TRY(write_model(model, save_path, writer, err));
    for (const nnt_section *section = description->sections; section; section = section->next) {
        if (section == model)
            continue;
        NNT_TRY(write_text(writer, nnt_format("\n[%s]\n", section->name), err));
        NNT_TRY(write_settings(section, NULL, writer, err));
    }
    return 0;
}

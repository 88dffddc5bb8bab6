/* Rewrites a description so that the optimizer's and the schedule's keys are where they count. */
#include <string.h>

#include "engine/model/model.h"

static const char *const legacy_keys[] = {"learning_rate", "decay_rate", "decay_steps",
                                          "beta1",         "beta2",      "epsilon"};

typedef const nnt_property *properties_of_fn(const char *type);

static bool is_option(const nnt_setting *setting)
{
    return setting && !setting->origin.file;
}

static bool has_key(const nnt_property *table, const char *key)
{
    while (table && table->key && strcmp(table->key, key) != 0)
        table++;
    return table && table->key;
}

/* Whether `key` belongs to another of the types, and not to this one. */
static bool is_foreign(const char *key, const char *type, const char *(*type_at)(size_t index),
                       properties_of_fn *properties_of)
{
    if (!properties_of(type) || has_key(properties_of(type), key))
        return false;
    for (size_t i = 0; type_at(i); i++) {
        if (has_key(properties_of(type_at(i)), key))
            return true;
    }
    return false;
}

/* Settings are listed in the order they were given, so those before the type predate it. */
static void drop_outdated_keys(nnt_section *section, const char *(*type_at)(size_t index),
                               properties_of_fn *properties_of)
{
    const nnt_setting *type = nnt_section_find(section, "type");
    if (!is_option(type))
        return;
    for (const nnt_setting *setting = section->settings; setting != type; setting = setting->next) {
        if (is_foreign(setting->key, type->value, type_at, properties_of))
            nnt_section_remove(section, setting->key);
    }
}

/* Gives [optimizer] a setting from elsewhere, under the name `key`. An option beats a file. */
static int adopt(nnt_description *description, const nnt_setting *setting, const char *key,
                 nnt_error *err)
{
    nnt_section *optimizer;
    NNT_TRY(
        nnt_description_open(description, NNT_SECTION_OPTIMIZER, setting->origin, &optimizer, err));
    if (!optimizer->origin.file)
        optimizer->origin = setting->origin;
    if (!is_option(setting) && nnt_section_find(optimizer, key))
        return 0;
    return nnt_description_set(description, optimizer, key, setting->value, setting->origin, err);
}

/* NNTrainer reads a schedule only beside an [optimizer] section. */
static int drop_unread_schedule(nnt_model *model, nnt_error *err)
{
    nnt_description *description = model->description;
    nnt_section *schedule = nnt_description_find(description, NNT_SECTION_SCHEDULE);
    if (!schedule || !schedule->origin.file)
        return 0;
    const nnt_setting *rate = nnt_section_find(schedule, "learning_rate");
    if (is_option(rate))
        NNT_TRY(adopt(description, rate, rate->key, err));

    nnt_section **link = &description->sections;
    while (*link != schedule)
        link = &(*link)->next;
    *link = schedule->next;
    description->n_sections--;
    return nnt_model_warn(model, schedule, "it is ignored without an [optimizer] section", err);
}

static int move_legacy_type(nnt_model *model, nnt_section *section, nnt_error *err)
{
    const nnt_setting *type = nnt_section_find(section, "optimizer");
    const nnt_section *optimizer = nnt_description_find(model->description, NNT_SECTION_OPTIMIZER);
    if (!is_option(type) && optimizer && optimizer->origin.file)
        return nnt_section_fail(section, "optimizer", err,
                                "there is also an [optimizer] section; keep only one of the two");
    NNT_TRY(adopt(model->description, type, "type", err));
    nnt_section_remove(section, "optimizer");
    return is_option(type) ? 0 : drop_unread_schedule(model, err);
}

/* As in NNTrainer, a file's key counts only if [model] names an optimizer that has it. */
static int move_legacy_key(nnt_model *model, const nnt_section *section, const nnt_setting *setting,
                           bool names_optimizer, nnt_error *err)
{
    nnt_description *description = model->description;
    if (is_option(setting))
        return adopt(description, setting, setting->key, err);
    if (!names_optimizer) {
        nnt_error note;
        nnt_error_set(&note, -EINVAL, "%s is ignored here; put it in [optimizer]", setting->key);
        return nnt_model_warn(model, section, note.message, err);
    }
    const nnt_setting *type =
        nnt_section_find(nnt_description_find(description, NNT_SECTION_OPTIMIZER), "type");
    if (is_foreign(setting->key, type->value, nnt_optimizer_type, nnt_optimizer_properties))
        return 0;
    return adopt(description, setting, setting->key, err);
}

static int move_legacy_keys(nnt_model *model, nnt_error *err)
{
    nnt_section *section = nnt_description_find(model->description, NNT_SECTION_MODEL);
    bool names_optimizer = nnt_section_find(section, "optimizer") != NULL;
    if (names_optimizer)
        NNT_TRY(move_legacy_type(model, section, err));
    for (size_t i = 0; i < NNT_COUNT(legacy_keys); i++) {
        const nnt_setting *setting = nnt_section_find(section, legacy_keys[i]);
        if (!setting)
            continue;
        NNT_TRY(move_legacy_key(model, section, setting, names_optimizer, err));
        nnt_section_remove(section, legacy_keys[i]);
    }
    return 0;
}

/* For a schedule that falls from a peak, a rate given as an option is that peak. */
static int aim_learning_rate(nnt_description *description, nnt_section *schedule, nnt_error *err)
{
    const nnt_setting *type = nnt_section_find(schedule, "type");
    const nnt_setting *rate = nnt_section_find(schedule, "learning_rate");
    if (!type || !is_option(rate) ||
        !has_key(nnt_schedule_properties(type->value), "max_learning_rate"))
        return 0;
    nnt_section_remove(schedule, "learning_rate");
    return nnt_description_set(description, schedule, "max_learning_rate", rate->value,
                               rate->origin, err);
}

int nnt_model_settle_optimizer_keys(nnt_model *model, nnt_error *err)
{
    nnt_description *description = model->description;
    NNT_TRY(move_legacy_keys(model, err));
    drop_outdated_keys(nnt_description_find(description, NNT_SECTION_OPTIMIZER), nnt_optimizer_type,
                       nnt_optimizer_properties);
    nnt_section *schedule = nnt_description_find(description, NNT_SECTION_SCHEDULE);
    drop_outdated_keys(schedule, nnt_schedule_type, nnt_schedule_properties);
    return aim_learning_rate(description, schedule, err);
}

/* Applies options from outside a model's file to its description. */
#include "engine/model/model.h"

#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "base/text.h"

/* A schedule overrides the optimizer's rate, so a new rate must go to the schedule to count. */
static const char *section_for(const nnt_description *description, const char *section,
                               const char *key)
{
    bool general = strcasecmp(section, NNT_SECTION_MODEL) == 0 ||
                   strcasecmp(section, NNT_SECTION_OPTIMIZER) == 0;
    if (!general || strcasecmp(key, "learning_rate") != 0)
        return section;
    return nnt_description_find(description, NNT_SECTION_SCHEDULE) ? NNT_SECTION_SCHEDULE
                                                                   : NNT_SECTION_OPTIMIZER;
}

/* The description that has this section: the outermost, or that of a backbone. */
static nnt_description *find_holder(nnt_description *description, nnt_suggestion *name)
{
    if (nnt_section_is_reserved(name->word) || nnt_description_find(description, name->word))
        return description;
    nnt_description *holder = NULL;
    for (nnt_section *s = description->sections; s && !holder; s = s->next) {
        nnt_suggestion_offer(name, s->name);
        holder = s->backbone ? find_holder(s->backbone, name) : NULL;
    }
    return holder;
}

int nnt_description_override(nnt_description *description, const char *option, nnt_error *err)
{
    NNT_AUTO_FREE char *text = nnt_strdup(option);
    if (!text)
        return nnt_fail_memory(err);
    char *equals = strchr(text, '=');
    if (!equals)
        return nnt_fail(err, -EINVAL, "found \"%.300s\", expected [LAYER.]KEY=VALUE", option);
    *equals = '\0';

    /* Layer names may hold dots, and keys do not. */
    char *dot = strrchr(text, '.');
    if (dot)
        *dot = '\0';
    const char *key = nnt_text_trim(dot ? dot + 1 : text);
    const char *name = section_for(description, dot ? nnt_text_trim(text) : NNT_SECTION_MODEL, key);
    nnt_suggestion suggestion = {.word = name};
    nnt_suggestion_offer(&suggestion, NNT_SECTION_OPTIMIZER);
    description = find_holder(description, &suggestion);
    if (!description)
        return nnt_fail(err, -EINVAL, "%.300s: the model has no layer \"%.200s\"%s", option, name,
                        suggestion.hint);

    nnt_section *section;
    NNT_TRY(nnt_description_open(description, name, (nnt_origin){0}, &section, err));
    return nnt_description_set(description, section, key, nnt_text_trim(equals + 1),
                               (nnt_origin){0}, err);
}

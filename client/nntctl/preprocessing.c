/* Shows class names and reading settings. People see the start of long lists, and programs all. */
#include "client/nntctl/preprocessing.h"

#include <string.h>

#include "client/nntctl/text.h"

enum {
    SHOWN_BYTES = 160
};

json_t *ctl_json_with_preprocessing(json_t *object, const nnt_preprocessing_info *preprocessing)
{
    object = ctl_json_with(object, "classes",
                           ctl_json_texts(preprocessing->classes, preprocessing->n_classes));
    return ctl_json_with(object, "preprocessing",
                         ctl_json_texts(preprocessing->settings, preprocessing->n_settings));
}

static void say_classes(const char *const *names, size_t count)
{
    ctl_phrase line = {0};
    size_t shown = 0;
    for (; shown < count && strlen(line.text) < SHOWN_BYTES; shown++)
        ctl_phrase_add(&line, "%s%s", shown ? ", " : "", names[shown]);
    if (shown < count)
        ctl_say_field("classes", "%s and %zu more", line.text, count - shown);
    else if (count)
        ctl_say_field("classes", "%s", line.text);
}

void ctl_say_preprocessing(const nnt_preprocessing_info *preprocessing)
{
    say_classes(preprocessing->classes, preprocessing->n_classes);
    for (size_t i = 0; i < preprocessing->n_settings; i++) {
        const char *setting = preprocessing->settings[i];
        ctl_say_field(i ? "" : "read with", "%.*s%s", SHOWN_BYTES, setting,
                      strlen(setting) > SHOWN_BYTES ? "..." : "");
    }
}

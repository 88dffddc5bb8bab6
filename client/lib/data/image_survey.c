/* Counts the images under a folder, and checks that its sub-folders are classes. */
#include "client/lib/data/image_survey.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "client/lib/data/image_walk.h"

typedef struct {
    uint64_t loose;  /* Images in the root itself. */
    uint64_t direct; /* In a sub-folder. */
    uint64_t nested; /* Deeper. */
    size_t n_folders;
    char folder[NAME_MAX + 1];          /* The latest sub-folder with images. */
    char training_folder[NAME_MAX + 1]; /* One that is named like "train" and has folders. */
    bool has_held_out_folder;           /* One that is named like "val" or "test". */
} survey;

/* Whether a part of the name, as in "seg_train" or "val2017", is one of the words. */
static bool has_word(const char *name, const char *const *words)
{
    while (*name) {
        size_t length = strcspn(name, " -._0123456789");
        for (const char *const *word = words; *word; word++) {
            if (strlen(*word) == length && strncasecmp(name, *word, length) == 0)
                return true;
        }
        name += length > 0 ? length : 1;
    }
    return false;
}

static void note_image(survey *seen, const nnt_image_found *found)
{
    static const char *const training[] = {"train", "training", NULL};
    static const char *const held_out[] = {"val",     "valid", "validation", "test",
                                           "testing", "eval",  "dev",        NULL};
    if (!found->top_folder) {
        seen->loose++;
        return;
    }
    seen->direct += found->depth == 1;
    seen->nested += found->depth > 1;
    if (strcmp(seen->folder, found->top_folder) != 0) {
        snprintf(seen->folder, sizeof seen->folder, "%s", found->top_folder);
        seen->n_folders++;
        seen->has_held_out_folder |= has_word(seen->folder, held_out);
    }
    if (found->depth > 1 && has_word(seen->folder, training))
        memcpy(seen->training_folder, seen->folder, sizeof seen->folder);
}

static bool is_known_class(const Nnt__Pb__Preprocessing *known, const char *name)
{
    for (size_t i = 0; known && i < known->n_classes; i++) {
        if (strcmp(known->classes[i], name) == 0)
            return true;
    }
    return false;
}

/* The sub-folder that the user should have named, if the classes seem to lie a level deeper. */
static const char *folder_of_classes(const survey *seen)
{
    if (*seen->training_folder && seen->has_held_out_folder)
        return seen->training_folder;
    return seen->n_folders == 1 && seen->direct == 0 ? seen->folder : NULL;
}

static int check_layout(const char *root, const nnt_source_options *options, const survey *seen,
                        nnt_error *err)
{
    if (seen->n_folders == 0)
        return nnt_fail(err, -EINVAL,
                        "%s has no classes; give a folder that has a sub-folder of images for each",
                        root);
    /* A few are covers or previews, but many are data that would be lost. */
    if (seen->loose >= seen->direct + seen->nested)
        return nnt_fail(err, -EINVAL,
                        "%s has %" PRIu64 " images outside its sub-folders; move each into that of "
                        "its class",
                        root, seen->loose);
    const char *inner = folder_of_classes(seen);
    if (inner && !options->reading.classes && !is_known_class(options->known, inner))
        return nnt_fail(err, -EINVAL,
                        "the classes of %s seem to lie a level deeper; give its sub-folder \"%s\" "
                        "instead, or name the classes with the classes option",
                        root, inner);
    return 0;
}

int nnt_image_survey(const char *root, const nnt_source_options *options, nnt_classes *classes,
                     uint64_t *samples, nnt_error *err)
{
    NNT_AUTO(nnt_image_walk) walk = NULL;
    NNT_TRY(nnt_image_walk_new(root, &walk, err));
    survey seen = {0};
    for (;;) {
        nnt_image_found found;
        NNT_TRY(nnt_image_walk_next(walk, &found, err));
        if (!found.path)
            break;
        note_image(&seen, &found);
        bool has_class = found.top_folder && !options->inputs_only;
        int rc = has_class ? nnt_classes_add(classes, found.top_folder, err) : 0;
        if (rc < 0)
            return nnt_fail_within(err, rc, "%s", found.path);
    }
    if (seen.loose + seen.direct + seen.nested == 0)
        return nnt_fail(err, -EINVAL, "%s is a folder with no JPEG, PNG or BMP images", root);
    if (!options->inputs_only)
        NNT_TRY(check_layout(root, options, &seen, err));
    *samples = seen.direct + seen.nested + (options->inputs_only ? seen.loose : 0);
    return 0;
}

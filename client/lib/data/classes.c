/* Gives class numbers to the names that a reader meets. */
#include "client/lib/data/classes.h"

#include <search.h>
#include <string.h>
#include <utf8proc.h>

#include "base/region.h"
#include "base/text.h"

typedef struct {
    const char *name;
    int32_t number;
} class_entry;

struct nnt_classes {
    nnt_region region;
    void *tree; /* Of class_entry, by name. */
    char **names;
    size_t count;
    size_t capacity;
    size_t n_fixed; /* The first names, whose numbers were given. */
    bool is_closed;
};

static int compare_entries(const void *left, const void *right)
{
    return strcmp(((const class_entry *)left)->name, ((const class_entry *)right)->name);
}

/* macOS writes "é" in a folder's name as "e" and an accent. Gives NULL for what is not UTF-8. */
static char *composed(const char *name)
{
    return (char *)utf8proc_NFC((const utf8proc_uint8_t *)name);
}

static class_entry *find_exactly(const nnt_classes *classes, const char *name)
{
    class_entry key = {.name = name};
    class_entry **found = tfind(&key, &classes->tree, compare_entries);
    return found ? *found : NULL;
}

static class_entry *find_entry(const nnt_classes *classes, const char *name)
{
    class_entry *entry = find_exactly(classes, name);
    NNT_AUTO_FREE char *usual = entry ? NULL : composed(name);
    return usual ? find_exactly(classes, usual) : entry;
}

void nnt_classes_free(nnt_classes *classes)
{
    if (!classes)
        return;
    nnt_tree_free(classes->tree);
    nnt_region_clear(&classes->region);
    free(classes->names);
    free(classes);
}

int nnt_classes_add(nnt_classes *classes, const char *name, nnt_error *err)
{
    if (find_entry(classes, name))
        return 0;
    if (!*name || strlen(name) > NNT_CLASS_NAME_MAX_BYTES)
        return nnt_fail(err, -EINVAL, "a class's name must have 1 to %d bytes",
                        NNT_CLASS_NAME_MAX_BYTES);
    if (classes->is_closed)
        return nnt_fail(err, -EINVAL, "the classes option does not list \"%s\"", name);
    if (classes->count == NNT_CLASSES_MAX)
        return nnt_fail(err, -E2BIG, "there are over %d classes", NNT_CLASSES_MAX);

    class_entry *entry = nnt_region_alloc(&classes->region, 1, sizeof *entry);
    NNT_AUTO_FREE char *usual = composed(name);
    char *copy = nnt_region_format(&classes->region, "%s", usual ? usual : name);
    if (!entry || !copy ||
        nnt_reserve(&classes->names, &classes->capacity, classes->count + 1, sizeof copy) < 0)
        return nnt_fail_memory(err);
    *entry = (class_entry){copy, (int32_t)classes->count};
    if (!tsearch(entry, &classes->tree, compare_entries))
        return nnt_fail_memory(err);
    classes->names[classes->count++] = copy;
    return 0;
}

static int add_listed(nnt_classes *classes, const char *list, nnt_error *err)
{
    char *rest = nnt_region_format(&classes->region, "%s", list);
    if (!rest)
        return nnt_fail_memory(err);
    for (char *name; (name = strsep(&rest, ","));)
        NNT_TRY(nnt_classes_add(classes, nnt_text_trim(name), err));
    classes->is_closed = true;
    return 0;
}

int nnt_classes_new(const nnt_source_options *options, nnt_classes **classes, nnt_error *err)
{
    NNT_AUTO(nnt_classes) made = nnt_calloc(1, sizeof *made);
    if (!made)
        return nnt_fail_memory(err);
    for (size_t i = 0; options->known && i < options->known->n_classes; i++)
        NNT_TRY(nnt_classes_add(made, options->known->classes[i], err));
    if (options->reading.classes)
        NNT_TRY(add_listed(made, options->reading.classes, err));
    made->n_fixed = made->count;
    *classes = NNT_MOVE(made);
    return 0;
}

void nnt_classes_settle(nnt_classes *classes, Nnt__Pb__Preprocessing *out)
{
    if (classes->count > classes->n_fixed)
        nnt_text_sort_naturally(classes->names + classes->n_fixed,
                                classes->count - classes->n_fixed);
    for (size_t i = classes->n_fixed; i < classes->count; i++)
        find_entry(classes, classes->names[i])->number = (int32_t)i;
    out->classes = classes->names;
    out->n_classes = classes->count;
}

int32_t nnt_classes_number(const nnt_classes *classes, const char *name)
{
    const class_entry *entry = find_entry(classes, name);
    return entry ? entry->number : -1;
}

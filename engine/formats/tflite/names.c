/* Sorts the tensors by name, to find those that share one. */
#include "engine/formats/tflite/names.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

static int by_name(const void *left, const void *right)
{
    const nnt_tfl_file_tensor *a = *(nnt_tfl_file_tensor *const *)left;
    const nnt_tfl_file_tensor *b = *(nnt_tfl_file_tensor *const *)right;
    int order = strcmp(a->name, b->name);
    return order ? order : (a > b) - (a < b);
}

static int name_against_tensor(const void *name, const void *tensor)
{
    return strcmp(name, (*(nnt_tfl_file_tensor *const *)tensor)->name);
}

/* TensorFlow names a fused result by joining its parts' names with semicolons, which start a
 * comment in an INI. So the first part names it too, or the last of the results that start with
 * that. */
static int add_short_names(nnt_region *region, nnt_tfl_file_tensor *const *sorted, size_t count,
                           nnt_error *err)
{
    nnt_tfl_file_tensor *holder = NULL;
    for (size_t i = 0; i < count; i++) {
        nnt_tfl_file_tensor *tensor = sorted[i];
        size_t length = strcspn(tensor->name, ";");
        if (tensor->data || !length || !tensor->name[length])
            continue;
        if (holder && strncmp(holder->name, tensor->name, length + 1) == 0) {
            if (holder->index < tensor->index) {
                tensor->short_name = NNT_MOVE(holder->short_name);
                holder = tensor;
            }
            continue;
        }
        const char *name = nnt_region_format(region, "%.*s", (int)length, tensor->name);
        if (!name)
            return nnt_fail_memory(err);
        holder = tensor;
        if (!bsearch(name, sorted, count, sizeof *sorted, name_against_tensor))
            tensor->short_name = name;
    }
    return 0;
}

int nnt_tfl_make_names_unique(const nnt_tfl_file *file, nnt_region *region, nnt_error *err)
{
    size_t count = file->n_tensors;
    nnt_tfl_file_tensor **sorted = nnt_region_alloc(region, count, sizeof *sorted);
    if (!sorted)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        sorted[i] = &file->tensors[i];
    qsort(sorted, count, sizeof *sorted, by_name);
    NNT_TRY(add_short_names(region, sorted, count, err));
    const char *previous = "";
    for (size_t i = 0; i < count; i++) {
        const char *name = sorted[i]->name;
        if (strcmp(name, previous) == 0)
            sorted[i]->name = nnt_region_format(region, "%s~%zu", name, sorted[i]->index);
        if (!sorted[i]->name)
            return nnt_fail_memory(err);
        previous = name;
    }
    return 0;
}

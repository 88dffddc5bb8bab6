/* A node's attributes, lists and axes. */
#include "engine/network/import_state.h"

#include <inttypes.h>
#include <math.h>

/* Files spell "to the end" as the largest integer. This is as far, and safe to add to. */
#define FARTHEST ((double)((int64_t)1 << 60))

static const nnt_attribute *find(nnt_import *im, const char *name)
{
    return name ? nnt_network_attribute(im->node, name) : NULL;
}

static bool is_single(nnt_import *im, const char *name, size_t count, const char *expected)
{
    if (count != 1)
        nnt_import_fail(im, "the attribute %s must be %s", name, expected);
    return count == 1;
}

int64_t nnt_import_integer(nnt_import *im, const char *name, int64_t otherwise)
{
    const nnt_attribute *found = find(im, name);
    return found && is_single(im, name, found->n_integers, "an integer") ? found->integers[0]
                                                                         : otherwise;
}

double nnt_import_real(nnt_import *im, const char *name, double otherwise)
{
    const nnt_attribute *found = find(im, name);
    return found && is_single(im, name, found->n_floats, "a float") ? found->floats[0] : otherwise;
}

const char *nnt_import_string(nnt_import *im, const char *name, const char *otherwise)
{
    const nnt_attribute *found = find(im, name);
    return found && is_single(im, name, found->n_strings, "a string") ? found->strings[0]
                                                                      : otherwise;
}

nnt_integers nnt_import_integers(nnt_import *im, const char *name, size_t input)
{
    const nnt_attribute *found = find(im, name);
    const double *known = found ? NULL : nnt_import_known(im, input);
    if (!found && !known)
        return (nnt_integers){0};
    size_t count = found ? found->n_integers : nnt_shape_count(&nnt_import_input(im, input)->shape);
    int64_t *items = nnt_import_scratch(im, count, sizeof *items);
    if (!items)
        return (nnt_integers){0};
    for (size_t i = 0; i < count; i++) {
        double item = found ? (double)found->integers[i] : known[i];
        items[i] = (int64_t)fmin(fmax(item, -FARTHEST), FARTHEST);
    }
    return (nnt_integers){items, count, true};
}

size_t nnt_import_any_axis(nnt_import *im, int64_t axis, size_t rank)
{
    if (axis < -(int64_t)rank || axis >= (int64_t)rank) {
        nnt_import_fail(im, "there is no axis %" PRId64 " among %zu", axis, rank);
        return 0;
    }
    return (size_t)(axis < 0 ? axis + (int64_t)rank : axis);
}

size_t nnt_import_axis(nnt_import *im, int64_t axis, size_t rank)
{
    size_t checked = nnt_import_any_axis(im, axis, rank);
    if (nnt_batch_lies_along(im, 0, checked))
        nnt_import_fail(im, "it works along the batch");
    return checked;
}

/* Checks of inputs and attributes that several operators share. */
#include "engine/network/layer_operators.h"

#include <inttypes.h>
#include <string.h>

bool nnt_import_check_shape(nnt_import *im, size_t input, const char *what, nnt_shape shape)
{
    const nnt_value *value = nnt_import_input(im, input);
    if (value && !nnt_shape_equal(&value->shape, &shape))
        nnt_import_fail(im, "its %s has the shape %s, but must have %s", what,
                        NNT_SHAPE_TEXT(value->shape), NNT_SHAPE_TEXT(shape));
    return !nnt_import_failed(im);
}

size_t nnt_import_choice(nnt_import *im, const char *name, const char *const *names)
{
    const char *given = nnt_import_string(im, name, names[0]);
    for (size_t i = 0; names[i]; i++) {
        if (strcmp(given, names[i]) == 0)
            return i;
    }
    nnt_import_fail(im, "%s = %s is not supported", name, given);
    return 0;
}

void nnt_import_require(nnt_import *im, const char *name, int64_t value)
{
    int64_t given = nnt_import_integer(im, name, value);
    if (given != value)
        nnt_import_fail(im, "%s = %" PRId64 " is not supported", name, given);
}

bool nnt_import_is_all(nnt_import *im, size_t input, double value)
{
    const nnt_value *given = nnt_import_input(im, input);
    if (!given || !nnt_import_is_known(im, input))
        return false;
    const double *known = nnt_import_known(im, input);
    for (size_t i = 0, count = nnt_shape_count(&given->shape); known && i < count; i++) {
        if (known[i] != value)
            return false;
    }
    return true;
}

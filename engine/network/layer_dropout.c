/* Dropout, which does nothing unless its node says that it trains. */
#include "engine/network/layer_operators.h"

#include "engine/ops/arithmetic.h"

enum {
    RATIO = 1,
    TRAINING_MODE = 2,
};

static double read_number(nnt_import *im, size_t input, const char *what, double otherwise)
{
    const nnt_value *given = nnt_import_input(im, input);
    if (given && nnt_shape_count(&given->shape) != 1)
        nnt_import_fail(im, "%s must be one number", what);
    const double *known = nnt_import_known(im, input);
    return known && !nnt_import_failed(im) ? *known : otherwise;
}

void nnt_import_dropout(nnt_import *im)
{
    bool trains = read_number(im, TRAINING_MODE, "training_mode", 0) != 0;
    double ratio = trains ? read_number(im, RATIO, "ratio", 0.5) : 0;
    if (!(ratio >= 0 && ratio < 1))
        nnt_import_fail(im, "ratio is %g, but must be at least 0 and below 1", ratio);
    nnt_tensor *x = nnt_import_tensor(im, 0);
    nnt_import_set(im, 0, NNT_ELEMENT_FLOAT, nnt_lower_dropout(im->at, x, ratio));
    if (!nnt_import_wants(im, 1))
        return;
    if (ratio > 0)
        nnt_import_fail(im, "the output mask is not supported in training mode");
    nnt_type type = nnt_type_of_floats(x->type.shape);
    nnt_import_set(im, 1, NNT_ELEMENT_BOOLEAN, nnt_emit_fill(im->graph, &type, 1));
}

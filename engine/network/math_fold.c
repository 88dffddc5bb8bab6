/* Works out elementwise operators whose inputs are known. */
#include "engine/network/math_operators.h"

#include <math.h>

#include "base/checked.h"
#include "engine/ops/broadcast.h"

static nnt_shape broadcast_inputs(nnt_import *im)
{
    nnt_shape all = {0};
    for (size_t i = 0; i < im->node->n_inputs; i++) {
        const nnt_value *input = nnt_import_input(im, i);
        if (!input)
            continue;
        nnt_shape before = nnt_shape_with_rank(all, input->shape.rank);
        nnt_shape next = nnt_shape_with_rank(input->shape, all.rank);
        if (!nnt_shape_broadcast(&before, &next, &all))
            nnt_import_fail(im, "the shapes %s and %s do not broadcast", NNT_SHAPE_TEXT(all),
                            NNT_SHAPE_TEXT(input->shape));
    }
    return all;
}

size_t nnt_broadcast_index(const nnt_shape *large, const nnt_shape *small, size_t index)
{
    size_t found = 0;
    size_t stride = 1;
    for (size_t back = 1; back <= small->rank && index; back++) {
        size_t length = nnt_max(large->dims[large->rank - back], 1);
        if (small->dims[small->rank - back] != 1) {
            found += index % length * stride;
            stride *= length;
        }
        index /= length;
    }
    return found;
}

double nnt_element_round(nnt_element element, double value)
{
    /* Adding zero clears the sign of a zero, which integers do not have. */
    return element == NNT_ELEMENT_FLOAT ? (float)value : trunc(value) + 0.0;
}

bool nnt_import_fold(nnt_import *im, nnt_element element, nnt_fold_fn *fold, const void *context)
{
    nnt_shape shape = broadcast_inputs(im);
    if (nnt_import_failed(im) || !nnt_import_folds(im, &shape))
        return nnt_import_failed(im);

    size_t count = im->node->n_inputs;
    const double **inputs = nnt_graph_alloc(im->graph, count, sizeof *inputs);
    double *operands = nnt_graph_alloc(im->graph, count, sizeof *operands);
    for (size_t i = 0; inputs && i < count; i++)
        inputs[i] = nnt_import_known(im, i);
    double *result = nnt_import_set_known(im, 0, element, shape);
    if (!result || !inputs || !operands)
        return true;

    for (size_t at = 0, end = nnt_shape_count(&shape); at < end; at++) {
        for (size_t i = 0; i < count; i++) {
            const nnt_value *input = nnt_import_input(im, i);
            operands[i] = input ? inputs[i][nnt_broadcast_index(&shape, &input->shape, at)] : NAN;
        }
        result[at] = nnt_element_round(element, fold(context, operands, count));
        if (element != NNT_ELEMENT_FLOAT && !isfinite(result[at]))
            nnt_import_fail(im, "it divides an integer by zero, or overflows");
    }
    return true;
}

void nnt_import_set_truncated(nnt_import *im, nnt_element element, nnt_tensor *tensor)
{
    if (element != NNT_ELEMENT_FLOAT)
        tensor = nnt_emit_formula(im->graph, NNT_FORMULA_TRUNCATE, tensor, NULL, NULL);
    nnt_import_set(im, 0, element, tensor);
}

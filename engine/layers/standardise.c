/* Lays the means and deviations out as constants that broadcast over a batch. */
#include "engine/layers/standardise.h"

#include "engine/ops/binary.h"
#include "engine/ops/constant.h"

/* The batch's shape, with length 1 along each axis on which the figures do not change. */
static nnt_shape shape_of_figures(const nnt_standardisation *figures, const nnt_type *batch,
                                  const size_t *strides)
{
    nnt_shape shape = batch->shape;
    for (size_t axis = 0; axis < shape.rank; axis++) {
        bool within_one = figures->stride % (strides[axis] * shape.dims[axis]) == 0;
        bool whole_cycles = strides[axis] % (figures->stride * figures->count) == 0;
        if (axis == 0 || figures->count == 1 || within_one || whole_cycles)
            shape.dims[axis] = 1;
    }
    return shape;
}

static nnt_tensor *emit_figures(nnt_graph *graph, const nnt_standardisation *figures,
                                const double *values, const nnt_type *batch)
{
    size_t strides[NNT_MAX_RANK];
    nnt_type_strides(batch, strides);
    nnt_shape shape = shape_of_figures(figures, batch, strides);
    size_t count = nnt_shape_count(&shape);
    float *elements = nnt_graph_alloc(graph, count, sizeof *elements);
    for (size_t i = 0; elements && i < count; i++) {
        size_t index = 0;
        for (size_t axis = shape.rank, rest = i; axis-- > 0; rest /= shape.dims[axis])
            index += rest % shape.dims[axis] * strides[axis];
        elements[i] = (float)values[index / figures->stride % figures->count];
    }
    nnt_constant_attrs attrs = {shape, elements};
    return nnt_graph_emit(graph, &nnt_op_constant, &attrs, NULL, 0);
}

nnt_tensor *nnt_emit_standardised(nnt_graph *graph, const nnt_standardisation *figures,
                                  nnt_tensor *x)
{
    if (!figures->count || graph->failure.code)
        return x;
    nnt_tensor *mean = emit_figures(graph, figures, figures->mean, &x->type);
    nnt_tensor *deviation = emit_figures(graph, figures, figures->deviation, &x->type);
    return nnt_emit_divide(graph, nnt_emit_subtract(graph, x, mean), deviation);
}

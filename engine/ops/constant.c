/* Constants that a graph carries. */
#include "engine/ops/constant.h"

#include <string.h>

#include "engine/ops/arithmetic.h"
#include "engine/ops/broadcast.h"

static int constant_infer(const nnt_node *node, nnt_type *outputs, nnt_error *err)
{
    (void)err;
    const nnt_constant_attrs *attrs = node->attrs;
    outputs[0] = nnt_type_of_floats(attrs->shape);
    return 1;
}

static void constant_run(const nnt_call *call)
{
    const nnt_constant_attrs *attrs = call->attrs;
    memcpy(nnt_out(call, 0), attrs->elements, nnt_type_bytes(&call->node->outputs[0]->type));
}

const nnt_op_def nnt_op_constant = {
    .name = "constant",
    .attrs_bytes = sizeof(nnt_constant_attrs),
    .flags = NNT_OP_NO_GRADIENT,
    .infer = constant_infer,
    .run = constant_run,
};

static bool repeats(const double *elements, size_t count, size_t stride, size_t length)
{
    for (size_t block = 0; block < count; block += length * stride) {
        const double *first = elements + block;
        if (memcmp((const char *)first, first + stride, (length - 1) * stride * sizeof *first) != 0)
            return false;
    }
    return true;
}

nnt_tensor *nnt_emit_constant(nnt_graph *graph, nnt_shape shape, const double *elements)
{
    nnt_type type = nnt_type_of_floats(shape);
    size_t strides[NNT_MAX_RANK];
    nnt_type_strides(&type, strides);
    nnt_shape kept = shape;
    for (size_t axis = 0; axis < shape.rank; axis++) {
        if (repeats(elements, nnt_shape_count(&shape), strides[axis], shape.dims[axis]))
            kept.dims[axis] = 1;
    }
    size_t count = nnt_shape_count(&kept);
    if (count == 1)
        return nnt_emit_fill(graph, &type, (float)elements[0]);

    float *floats = nnt_graph_alloc(graph, count, sizeof *floats);
    for (size_t i = 0; floats && i < count; i++) {
        size_t offset = 0;
        for (size_t axis = kept.rank, rest = i; axis-- > 0; rest /= kept.dims[axis])
            offset += rest % kept.dims[axis] * strides[axis];
        floats[i] = (float)elements[offset];
    }
    nnt_constant_attrs attrs = {kept, floats};
    return nnt_emit_expand(graph, nnt_graph_emit(graph, &nnt_op_constant, &attrs, NULL, 0), shape);
}

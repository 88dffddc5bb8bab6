/* Whole numbers, held as floats. */
#include "engine/ops/integer.h"

#include <math.h>

static void integer_span(const nnt_call *call, size_t first, size_t count)
{
    const float *x = nnt_in(call, 0) + first;
    float *y = nnt_out(call, 0) + first;
    if (call->node->op == &nnt_op_truncate) {
        for (size_t i = 0; i < count; i++)
            y[i] = truncf(x[i]);
    } else if (call->node->op == &nnt_op_nonzero) {
        for (size_t i = 0; i < count; i++)
            y[i] = x[i] != 0 ? 1 : 0;
    } else {
        /* An index that is out of range stays as it was, for the lookup's message. */
        float length = (float)*(const size_t *)call->attrs;
        for (size_t i = 0; i < count; i++)
            y[i] = x[i] <= -1 && x[i] >= -length ? x[i] + length : x[i];
    }
}

static void integer_run(const nnt_call *call)
{
    nnt_call_spans(call, nnt_input_count(call->node, 0), integer_span);
}

#define DEFINE_INTEGER_OP(id, size_bytes)                                                          \
    const nnt_op_def nnt_op_##id = {                                                               \
        .name = #id,                                                                               \
        .n_inputs = 1,                                                                             \
        .attrs_bytes = (size_bytes),                                                               \
        .flags = NNT_OP_NO_GRADIENT,                                                               \
        .infer = nnt_infer_like_input,                                                             \
        .layout = nnt_layout_shared,                                                               \
        .run = integer_run,                                                                        \
        .in_place_inputs = 1,                                                                      \
    }

DEFINE_INTEGER_OP(truncate, 0);
DEFINE_INTEGER_OP(nonzero, 0);
DEFINE_INTEGER_OP(wrap_index, sizeof(size_t));

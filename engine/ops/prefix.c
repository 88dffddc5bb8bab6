/* Hands a prefix's outputs to their store. */
#include "engine/ops/prefix.h"

static void store_run(const nnt_call *call)
{
    const nnt_prefix_store *store = (const nnt_prefix_store *)call->step->source;
    size_t output = *(const size_t *)call->attrs;
    size_t samples = nnt_input_shape(call->node, 0)->dims[0];
    size_t count = nnt_input_count(call->node, 0) / samples;
    for (size_t i = 0; i < samples; i++) {
        nnt_error err;
        const float *values = nnt_in(call, 0) + i * count;
        if (store->write(store, output, call->step->position + i, values, &err) < 0) {
            nnt_step_fail(call->step, &err);
            return;
        }
    }
}

const nnt_op_def nnt_op_store_prefix = {
    .name = "store_prefix",
    .n_inputs = 1,
    .attrs_bytes = sizeof(size_t),
    .flags = NNT_OP_RESULT | NNT_OP_NO_GRADIENT,
    .infer = nnt_infer_no_outputs,
    .run = store_run,
};

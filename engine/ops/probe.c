/* As a result, a probe is neither pruned nor run twice under a budget. */
#include "engine/ops/probe.h"

static nnt_layout probe_layout(const nnt_node *node, size_t input)
{
    return node->inputs[input]->type.layout;
}

static void probe_run(const nnt_call *call)
{
    (void)call;
}

const nnt_op_def nnt_op_probe = {
    .name = "probe",
    .n_inputs = 1,
    .attrs_bytes = sizeof(nnt_probe_attrs),
    .flags = NNT_OP_NO_GRADIENT | NNT_OP_RESULT,
    .infer = nnt_infer_no_outputs,
    .layout = probe_layout,
    .run = probe_run,
};

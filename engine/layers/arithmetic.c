/* Layers that combine their inputs element by element. */
#include "engine/layers/layer.h"

#include "engine/ops/arithmetic.h"

static nnt_tensor *addition_lower(nnt_lowering *at, const void *config)
{
    (void)config;
    nnt_tensor *sum = at->inputs[0];
    for (size_t i = 1; i < at->n_inputs; i++)
        sum = NNT_EMIT(at->graph, &nnt_op_add, NULL, sum, at->inputs[i]);
    return sum;
}

const nnt_layer_def nnt_layer_addition = {
    .type = "addition",
    .doc = "The sum of any number of inputs of one shape.",
    .max_inputs = NNT_ANY_NUMBER,
    .lower = addition_lower,
};

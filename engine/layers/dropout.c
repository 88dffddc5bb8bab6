/* The dropout layer. */
#include "engine/layers/layer.h"

#include "engine/ops/dropout.h"

/* NNTrainer takes rates up to this to mean none. */
#define SMALLEST_RATE 0.001

static const nnt_property dropout_properties[] = {
    {"dropout_rate", &nnt_fraction, 0, "0", .doc = "the share of elements that are zeroed"},
    {0},
};

float nnt_lower_dropout_rate(const nnt_lowering *at, double rate)
{
    return (at->mode & NNT_LEARNS) && rate > SMALLEST_RATE ? (float)rate : 0;
}

nnt_tensor *nnt_lower_dropout(nnt_lowering *at, nnt_tensor *x, double rate)
{
    if (nnt_lower_dropout_rate(at, rate) == 0)
        return x;
    nnt_dropout_attrs attrs = {(float)rate, nnt_lower_stream(at)};
    return NNT_EMIT(at->graph, &nnt_op_dropout, &attrs, x);
}

static nnt_tensor *dropout_lower(nnt_lowering *at, const void *config)
{
    return nnt_lower_dropout(at, at->inputs[0], *(const double *)config);
}

const nnt_layer_def nnt_layer_dropout = {
    .type = "dropout",
    .doc = "In training, zeroes elements at random and scales the others to keep the mean.",
    .properties = dropout_properties,
    .config_bytes = sizeof(double),
    .lower = dropout_lower,
};

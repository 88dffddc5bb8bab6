/* The weights of a recurrent layer, and their lowering to a matmul and a recurrence. */
#include "engine/layers/recurrent.h"

#include "engine/layers/tiles.h"
#include "engine/ops/arithmetic.h"

typedef struct {
    const char *input_weight, *state_weight, *input_bias, *state_bias, *only_bias;
} weight_names;

static const weight_names forward_names = {"weight_ih", "weight_hh", "bias_ih", "bias_hh",
                                           "bias_h"};
static const weight_names reverse_names = {"reverse_weight_ih", "reverse_weight_hh",
                                           "reverse_bias_ih", "reverse_bias_hh", "reverse_bias_h"};

nnt_cell_kind nnt_gru_kind(const nnt_recurrent_config *config)
{
    return config->reset_after ? NNT_CELL_GRU_RESET_AFTER : NNT_CELL_GRU_RESET_BEFORE;
}

nnt_tensor *nnt_lower_recurrence(nnt_lowering *at, const nnt_recurrent_config *config,
                                 const nnt_recurrent_pass *pass)
{
    const weight_names *names = pass->reverse ? &reverse_names : &forward_names;
    size_t features = nnt_shape_last(&pass->x->type.shape);
    size_t width = nnt_cell_gates(pass->cell) * config->unit;
    nnt_tensor *input_weight =
        nnt_lower_weight(at, names->input_weight, NNT_SHAPE(features, width), NNT_ROW_MAJOR);
    nnt_tensor *state_weight =
        nnt_lower_weight(at, names->state_weight, NNT_SHAPE(config->unit, width), NNT_ROW_MAJOR);
    nnt_tensor *input_bias =
        nnt_lower_bias(at, config->integrate_bias ? names->only_bias : names->input_bias, width);
    nnt_tensor *state_bias =
        config->integrate_bias ? NULL : nnt_lower_bias(at, names->state_bias, width);

    /* Where only their sum counts, the two biases share one gradient. */
    if (state_bias && pass->cell != NNT_CELL_GRU_RESET_AFTER) {
        input_bias = NNT_EMIT(at->graph, &nnt_op_add, NULL, input_bias, state_bias);
        state_bias = NULL;
    }

    nnt_recurrence_attrs attrs = {
        .cell = pass->cell,
        .state_activation = config->state_activation,
        .gate_activation = config->gate_activation,
        .reverse = pass->reverse,
        .dropout = {nnt_lower_dropout_rate(at, config->dropout_rate), nnt_lower_stream(at)},
    };
    nnt_tensor *projected = nnt_lower_product(at, pass->x, input_weight, input_bias);
    return NNT_EMIT(at->graph, &nnt_op_recurrence, &attrs, projected, state_weight, state_bias,
                    pass->first_hidden, pass->first_cell);
}

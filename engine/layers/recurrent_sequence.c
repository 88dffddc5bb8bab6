/* The recurrent layers that run over a whole sequence, from a state of zeros. */
#include "engine/layers/recurrent.h"

#include "engine/ops/parts.h"

typedef struct {
    nnt_recurrent_config common;
    bool return_sequences;
    bool bidirectional;
    size_t max_timestep;
} sequence_config;

#define FIELD(name) offsetof(sequence_config, name)

/* clang-format off */
#define SEQUENCE_PROPERTIES                                                                        \
    NNT_RECURRENT_PROPERTIES,                                                                      \
    NNT_STATE_DROPOUT_PROPERTY,                                                                    \
    {"return_sequences", &nnt_boolean, FIELD(return_sequences), "false",                           \
     .doc = "give h after every step, 1:T:U, rather than after the last, 1:1:U"}
/* clang-format on */

static nnt_tensor *lower_pass(nnt_lowering *at, const sequence_config *config,
                              nnt_recurrent_pass pass)
{
    const nnt_shape *shape = &pass.x->type.shape;
    if (shape->dims[1] != 1)
        return nnt_graph_fail(at->graph, "its input must be 1:steps:features, but is %s",
                              NNT_SHAPE_TEXT(nnt_shape_of_sample(shape)));
    nnt_tensor *sequence = nnt_lower_recurrence(at, &config->common, &pass);
    return config->return_sequences ? sequence
                                    : nnt_tensor_sibling(sequence, NNT_RECURRENCE_LAST_HIDDEN);
}

static const nnt_property rnn_properties[] = {SEQUENCE_PROPERTIES, {0}};

static nnt_tensor *rnn_lower(nnt_lowering *at, const void *config)
{
    return lower_pass(at, config, (nnt_recurrent_pass){NNT_CELL_RNN, .x = at->inputs[0]});
}

const nnt_layer_def nnt_layer_rnn = {
    .type = "rnn",
    .doc = "Over the T steps of 1:T:I, h = f(x W_ih + h W_hh + biases).",
    .flags = NNT_LAYER_WEIGHTED | NNT_LAYER_FLOAT32_WEIGHTS,
    .properties = rnn_properties,
    .config_bytes = sizeof(sequence_config),
    .lower = rnn_lower,
};

static const nnt_property gru_properties[] = {
    SEQUENCE_PROPERTIES,
    NNT_GATE_PROPERTY,
    NNT_RESET_AFTER_PROPERTY,
    {0},
};

static nnt_tensor *gru_lower(nnt_lowering *at, const void *config)
{
    return lower_pass(at, config, (nnt_recurrent_pass){nnt_gru_kind(config), .x = at->inputs[0]});
}

const nnt_layer_def nnt_layer_gru = {
    .type = "gru",
    .doc = "A gated recurrent unit over the T steps of 1:T:I. The weights' columns are the gates z "
           "and r, through s, and g, through f; h = z h + (1 - z) g.",
    .flags = NNT_LAYER_WEIGHTED | NNT_LAYER_FLOAT32_WEIGHTS,
    .properties = gru_properties,
    .config_bytes = sizeof(sequence_config),
    .lower = gru_lower,
};

static const nnt_property lstm_properties[] = {
    SEQUENCE_PROPERTIES,
    NNT_GATE_PROPERTY,
    {"bidirectional", &nnt_boolean, FIELD(bidirectional), "false",
     .doc = "also run backwards in time with a second set of weights, doubling the output's width"},
    {"max_timestep", &nnt_count, FIELD(max_timestep), NULL,
     .doc = "at most T, and checked against it; all T steps run"},
    {0},
};

/* Both directions are reported at the last step, which is the first that the reverse one takes.
 * Weights trained by NNTrainer depend on that. */
static nnt_tensor *reverse_input(nnt_lowering *at, const sequence_config *config)
{
    nnt_tensor *x = at->inputs[0];
    size_t steps = x->type.shape.dims[2];
    if (config->return_sequences || steps == 1)
        return x;
    nnt_lower_warning(at, "without return_sequences, the reverse half of a bidirectional lstm sees "
                          "only the last step, as in NNTrainer");
    return nnt_emit_slice(at->graph, x, 2, steps - 1, 1);
}

static nnt_tensor *lstm_lower(nnt_lowering *at, const void *config)
{
    const sequence_config *lstm = config;
    nnt_recurrent_pass pass = {NNT_CELL_LSTM, .x = at->inputs[0]};
    size_t steps = pass.x->type.shape.dims[2];
    if (lstm->max_timestep > steps)
        return nnt_graph_fail(at->graph, "max_timestep is %zu, but its input has only %zu steps",
                              lstm->max_timestep, steps);
    nnt_tensor *forward = lower_pass(at, lstm, pass);
    if (!lstm->bidirectional)
        return forward;

    pass.reverse = true;
    pass.x = reverse_input(at, lstm);
    nnt_tensor *halves[] = {forward, lower_pass(at, lstm, pass)};
    return nnt_emit_concat(at->graph, halves, NNT_COUNT(halves), 3);
}

const nnt_layer_def nnt_layer_lstm = {
    .type = "lstm",
    .doc = "Long short-term memory over the T steps of 1:T:I. The weights' columns are the gates "
           "input, forget, candidate (through f; the others through s) and output; "
           "c = forget c + input candidate, and h = output f(c).",
    .flags = NNT_LAYER_WEIGHTED,
    .properties = lstm_properties,
    .config_bytes = sizeof(sequence_config),
    .lower = lstm_lower,
};

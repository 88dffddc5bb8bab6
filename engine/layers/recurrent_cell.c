/* The recurrent layers that take one step, from a state that they are given. */
#include "engine/layers/recurrent.h"

#include "engine/model/model.h"
#include "engine/ops/zoneout.h"

/* The inputs are x and then these, and the outputs are these. */
enum {
    HIDDEN,
    CELL,
    LSTM_STATES,
};

/* Returns the new h. */
static nnt_tensor *lower_step(nnt_lowering *at, const nnt_recurrent_config *config,
                              nnt_cell_kind cell)
{
    nnt_recurrent_pass pass = {
        .cell = cell,
        .x = at->inputs[0],
        .first_hidden = at->inputs[1 + HIDDEN],
        .first_cell = cell == NNT_CELL_LSTM ? at->inputs[1 + CELL] : NULL,
    };
    const nnt_shape *shape = &pass.x->type.shape;
    if (shape->dims[1] != 1 || shape->dims[2] != 1)
        return nnt_graph_fail(at->graph, "its first input must be 1:1:features, but is %s",
                              NNT_SHAPE_TEXT(nnt_shape_of_sample(shape)));
    return nnt_tensor_sibling(nnt_lower_recurrence(at, config, &pass), NNT_RECURRENCE_LAST_HIDDEN);
}

static const nnt_property rnncell_properties[] = {
    NNT_RECURRENT_PROPERTIES,
    NNT_STATE_DROPOUT_PROPERTY,
    {0},
};

static nnt_tensor *rnncell_lower(nnt_lowering *at, const void *config)
{
    return lower_step(at, config, NNT_CELL_RNN);
}

const nnt_layer_def nnt_layer_rnncell = {
    .type = "rnncell",
    .doc = "One step of `rnn`, from x (1:1:I) and h (1:1:U) to the new h.",
    .flags = NNT_LAYER_WEIGHTED | NNT_LAYER_FLOAT32_WEIGHTS,
    .min_inputs = 2,
    .properties = rnncell_properties,
    .config_bytes = sizeof(nnt_recurrent_config),
    .lower = rnncell_lower,
};

static const nnt_property grucell_properties[] = {
    NNT_RECURRENT_PROPERTIES,
    NNT_STATE_DROPOUT_PROPERTY,
    NNT_GATE_PROPERTY,
    NNT_RESET_AFTER_PROPERTY,
    {0},
};

static nnt_tensor *grucell_lower(nnt_lowering *at, const void *config)
{
    return lower_step(at, config, nnt_gru_kind(config));
}

const nnt_layer_def nnt_layer_grucell = {
    .type = "grucell",
    .doc = "One step of `gru`, from x (1:1:I) and h (1:1:U) to the new h.",
    .flags = NNT_LAYER_WEIGHTED | NNT_LAYER_FLOAT32_WEIGHTS,
    .min_inputs = 2,
    .properties = grucell_properties,
    .config_bytes = sizeof(nnt_recurrent_config),
    .lower = grucell_lower,
};

static const nnt_property lstmcell_properties[] = {
    NNT_RECURRENT_PROPERTIES,
    NNT_STATE_DROPOUT_PROPERTY,
    NNT_GATE_PROPERTY,
    {0},
};

static nnt_tensor *lstmcell_lower(nnt_lowering *at, const void *config)
{
    nnt_tensor *hidden = lower_step(at, config, NNT_CELL_LSTM);
    at->outputs = nnt_graph_alloc(at->graph, LSTM_STATES, sizeof *at->outputs);
    if (at->outputs) {
        at->n_outputs = LSTM_STATES;
        at->outputs[HIDDEN] = hidden;
        at->outputs[CELL] = nnt_tensor_sibling(hidden, NNT_RECURRENCE_LAST_CELL);
    }
    return hidden;
}

const nnt_layer_def nnt_layer_lstmcell = {
    .type = "lstmcell",
    .doc = "One step of `lstm`, from x (1:1:I), h and c (both 1:1:U) to the new h and c.",
    .flags = NNT_LAYER_WEIGHTED,
    .min_inputs = 3,
    .properties = lstmcell_properties,
    .config_bytes = sizeof(nnt_recurrent_config),
    .lower = lstmcell_lower,
};

typedef struct {
    nnt_recurrent_config common;
    double rates[LSTM_STATES];
    bool stored_masks;
    size_t max_timestep;
    size_t timestep;
} zoneout_config;

#define FIELD(name) offsetof(zoneout_config, name)

static const nnt_property zoneout_properties[] = {
    NNT_RECURRENT_PROPERTIES,
    NNT_GATE_PROPERTY,
    {"hidden_state_zoneout_rate", &nnt_unit_range, FIELD(rates[HIDDEN]), "0",
     .doc = "the chance that an element of h keeps its old value"},
    {"cell_state_zoneout_rate", &nnt_unit_range, FIELD(rates[CELL]), "0", .doc = "the same for c"},
    {"test", &nnt_boolean, FIELD(stored_masks), "false",
     .doc = "instead of chance, follow two masks stored after the weights, for h and c, each of "
            "max_timestep times batch_size rows; 1 takes the new value"},
    {"max_timestep", &nnt_count, FIELD(max_timestep), NNT_REQUIRED,
     .doc = "the number of steps in the unrolled sequence"},
    {"timestep", &nnt_index, FIELD(timestep), NNT_REQUIRED, .doc = "which of them this is, from 0"},
    {0},
};

static nnt_tensor *declare_mask(nnt_lowering *at, const zoneout_config *zoneout, size_t state)
{
    nnt_shape shape =
        NNT_SHAPE(zoneout->max_timestep * at->model->batch_size, zoneout->common.unit);
    nnt_variable mask = {
        .name = state == HIDDEN ? "hidden_state_zoneout_mask" : "cell_state_zoneout_mask",
        .type = nnt_type_of_floats(shape),
        .role = NNT_STATISTIC,
        .initializer = NNT_INIT_NONE,
    };
    return nnt_lower_variable(at, &mask);
}

static nnt_tensor *zone_out(nnt_lowering *at, const zoneout_config *zoneout, size_t state)
{
    nnt_tensor *mask = zoneout->stored_masks ? declare_mask(at, zoneout, state) : NULL;
    if (!(at->mode & NNT_LEARNS) || (!mask && zoneout->rates[state] == 0))
        return at->outputs[state];
    if (mask && at->batch > at->model->batch_size)
        return nnt_graph_fail(at->graph, "its masks are for batches of %zu, not %zu",
                              at->model->batch_size, at->batch);
    nnt_zoneout_attrs attrs = {
        .rate = (float)zoneout->rates[state],
        .stream = nnt_lower_stream(at),
        .mask_first = mask ? zoneout->timestep * at->model->batch_size * zoneout->common.unit : 0,
    };
    return NNT_EMIT(at->graph, &nnt_op_zoneout, &attrs, at->outputs[state], at->inputs[1 + state],
                    mask);
}

static nnt_tensor *zoneout_lower(nnt_lowering *at, const void *config)
{
    const zoneout_config *zoneout = config;
    if (zoneout->timestep >= zoneout->max_timestep)
        return nnt_graph_fail(at->graph, "timestep is %zu, but must be below max_timestep, %zu",
                              zoneout->timestep, zoneout->max_timestep);
    nnt_tensor *hidden = lstmcell_lower(at, &zoneout->common);
    if (!at->outputs)
        return hidden;
    for (size_t state = 0; state < LSTM_STATES; state++)
        at->outputs[state] = zone_out(at, zoneout, state);
    return at->outputs[HIDDEN];
}

const nnt_layer_def nnt_layer_zoneout_lstmcell = {
    .type = "zoneout_lstmcell",
    .doc = "An `lstmcell` in which, during training only, some elements of h and c keep their old "
           "values.",
    .flags = NNT_LAYER_WEIGHTED | NNT_LAYER_FLOAT32_WEIGHTS,
    .min_inputs = 3,
    .properties = zoneout_properties,
    .config_bytes = sizeof(zoneout_config),
    .lower = zoneout_lower,
};

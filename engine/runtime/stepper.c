/* Keeps a batch, and runs the three programs of a step in a valid order. */
#include "engine/runtime/stepper.h"

#include <string.h>

#include "base/checked.h"
#include "engine/graph/random.h"
#include "engine/ops/boundary.h"

struct nnt_stepper {
    nnt_source source; /* First, so that a source is its stepper. */
    nnt_session *session;
    const nnt_model *model;
    uint64_t seed;
    bool gives_input_gradients;
    nnt_stepper_state state;

    nnt_region region;
    /* The slots, the outputs, and then any input gradients. `values` has the same pointers. */
    nnt_rows *rows;
    float **values;
    bool *weight_reached; /* By a gradient; by variable index. */
    bool *input_reached;

    nnt_forward forward; /* The last one. It has no samples once it no longer counts. */
    uint64_t forward_seed;
    uint64_t forwards;       /* Those that learnt, since the last update. */
    uint64_t backwards;      /* In the gradient sums. */
    size_t backward_samples; /* Of the last one. */
};

static size_t first_output(const nnt_model *model)
{
    return nnt_output_gradient_slot(model, model->n_outputs);
}

static size_t first_input_gradient(const nnt_model *model)
{
    return first_output(model) + model->n_outputs;
}

static size_t count_rows(const nnt_model *model, bool input_gradients)
{
    return first_input_gradient(model) + (input_gradients ? model->n_inputs : 0);
}

static nnt_shape shape_of_rows(const nnt_model *model, size_t index)
{
    if (index >= first_input_gradient(model))
        return model->slots[index - first_input_gradient(model)].shape;
    if (index >= first_output(model))
        return model->outputs[index - first_output(model)].shape;
    if (index >= nnt_output_gradient_slot(model, 0))
        return model->outputs[index - nnt_output_gradient_slot(model, 0)].shape;
    return index == nnt_sample_weights_slot(model) ? NNT_SHAPE(1) : model->slots[index].shape;
}

nnt_mode nnt_stepper_mode(const nnt_model *model, bool input_gradients)
{
    return NNT_LEARNS | NNT_FINDS_GRADIENTS | NNT_TAKES_OUTPUT_GRADIENTS |
           (model->n_labels ? NNT_TAKES_LABELS | NNT_TAKES_SAMPLE_WEIGHTS : 0) |
           (input_gradients ? NNT_GIVES_INPUT_GRADIENTS : 0);
}

uint64_t nnt_stepper_bytes(const nnt_model *model, bool input_gradients)
{
    uint64_t count = 0;
    for (size_t i = 0; i < count_rows(model, input_gradients); i++) {
        nnt_shape sample = shape_of_rows(model, i);
        count += nnt_shape_count(&sample);
    }
    return count * model->batch_size * sizeof(float);
}

static int read_sample(const nnt_source *source, size_t slot, uint64_t position, size_t thread,
                       float *out, nnt_error *err)
{
    (void)thread;
    (void)err;
    const nnt_rows *rows = &((const nnt_stepper *)source)->rows[slot];
    size_t count = nnt_shape_count(&rows->sample);
    memcpy(out, rows->values + position * count, count * sizeof *out);
    return 0;
}

static int make_rows(nnt_stepper *s, nnt_error *err)
{
    size_t count = count_rows(s->model, s->gives_input_gradients);
    s->rows = nnt_region_alloc(&s->region, count, sizeof *s->rows);
    s->values = nnt_region_alloc(&s->region, count, sizeof *s->values);
    if (!s->rows || !s->values)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        nnt_shape sample = shape_of_rows(s->model, i);
        s->values[i] = nnt_region_alloc(&s->region, s->model->batch_size * nnt_shape_count(&sample),
                                        sizeof(float));
        if (!s->values[i])
            return nnt_fail_memory(err);
        s->rows[i] = (nnt_rows){s->values[i], sample};
    }
    return 0;
}

static int find_reached(nnt_stepper *s, nnt_error *err)
{
    const nnt_model *model = s->model;
    s->weight_reached = nnt_region_alloc(&s->region, model->variables.count, sizeof(bool));
    s->input_reached = nnt_region_alloc(&s->region, model->n_inputs, sizeof(bool));
    if (!s->weight_reached || !s->input_reached)
        return nnt_fail_memory(err);
    nnt_program *program;
    NNT_TRY(nnt_session_program(s->session, nnt_stepper_mode(model, s->gives_input_gradients),
                                model->batch_size, &program, err));

    const nnt_graph *graph = nnt_program_graph(program);
    for (size_t i = 0; i < graph->n_variables; i++) {
        if (!graph->variables[i] || !graph->variables[i]->gradient)
            continue;
        const nnt_variable *weight = graph->variables[i]->variable;
        s->weight_reached[(weight->whole ? weight->whole : weight)->index] = true;
    }
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const nnt_node *node = graph->nodes.items[n];
        if (node->op == &nnt_op_input_gradient)
            s->input_reached[*(const size_t *)node->attrs] = true;
    }
    return 0;
}

int nnt_stepper_new(nnt_session *session, uint64_t seed, bool input_gradients, nnt_stepper **out,
                    nnt_error *err)
{
    NNT_AUTO(nnt_stepper) s = nnt_malloc(sizeof *s);
    if (!s)
        return nnt_fail_memory(err);
    const nnt_model *model = nnt_session_model(session);
    *s = (nnt_stepper){.source.read = read_sample,
                       .session = session,
                       .model = model,
                       .seed = seed,
                       .gives_input_gradients = input_gradients,
                       .state.scaler.scale = model->training.loss_scale};
    NNT_TRY(make_rows(s, err));
    NNT_TRY(find_reached(s, err));
    *out = NNT_MOVE(s);
    return 0;
}

void nnt_stepper_free(nnt_stepper *stepper)
{
    if (stepper)
        nnt_region_clear(&stepper->region);
    free(stepper);
}

nnt_stepper_state *nnt_stepper_counters(nnt_stepper *stepper)
{
    return &stepper->state;
}

const nnt_rows *nnt_stepper_slot(const nnt_stepper *stepper, size_t slot)
{
    return &stepper->rows[slot];
}

const nnt_rows *nnt_stepper_output(const nnt_stepper *stepper, size_t output)
{
    return &stepper->rows[first_output(stepper->model) + output];
}

void nnt_stepper_forget_forward(nnt_stepper *stepper)
{
    stepper->forward.samples = 0;
}

static nnt_mode loss_mode(const nnt_forward *forward)
{
    if (!forward->has_labels)
        return 0;
    return NNT_TAKES_LABELS | (forward->has_sample_weights ? NNT_TAKES_SAMPLE_WEIGHTS : 0);
}

int nnt_stepper_forward(nnt_stepper *stepper, const nnt_forward *forward, double *loss,
                        nnt_error *err)
{
    nnt_stepper_forget_forward(stepper);
    /* As in a run, the batches of one update share an iteration but not their dropout masks. */
    stepper->forward_seed =
        stepper->forwards ? nnt_random_mix(stepper->seed, stepper->forwards) : stepper->seed;
    nnt_step step = {.source = &stepper->source,
                     .seed = stepper->forward_seed,
                     .iteration = stepper->state.iteration,
                     .outputs = stepper->values + first_output(stepper->model)};
    nnt_mode mode = NNT_GIVES_OUTPUTS | loss_mode(forward) | (forward->evaluates ? 0 : NNT_LEARNS);
    NNT_TRY(nnt_session_run(stepper->session, mode, forward->samples, &step, err));
    *loss = step.loss;
    stepper->forward = *forward;
    stepper->forwards += !forward->evaluates;
    return 0;
}

int nnt_stepper_check_backward(const nnt_stepper *stepper, const nnt_backward *backward,
                               size_t *samples, nnt_error *err)
{
    const nnt_forward *forward = &stepper->forward;
    if (!forward->samples)
        return nnt_fail(err, -EINVAL,
                        "backward needs a forward pass first, with no update or write after it");
    if (forward->evaluates)
        return nnt_fail(err, -EINVAL, "backward cannot follow a forward pass with training=false");
    if (backward->from_loss && !forward->has_labels)
        return nnt_fail(err, -EINVAL,
                        "there is no loss to start from: give labels to the forward pass, or "
                        "output gradients to the backward pass");
    if (!backward->from_loss && !backward->from_outputs)
        return nnt_fail(err, -EINVAL, "backward needs the loss or output gradients to start from");
    *samples = forward->samples;
    return 0;
}

/* An overflow ends the program before it has added anything. */
static int run_until_finite(nnt_stepper *s, nnt_mode mode, nnt_step *step, nnt_error *err)
{
    nnt_loss_scaler scaler = s->state.scaler;
    for (;;) {
        step->loss_scale = scaler.scale;
        NNT_TRY(nnt_session_run(s->session, mode, s->forward.samples, step, err));
        if (step->flow != NNT_FLOW_OVERFLOWED)
            break;
        if (!nnt_loss_scaler_back_off(&scaler))
            return nnt_fail(err, -ERANGE, "the gradient is NaN or infinite at every loss scale");
    }
    if (s->model->training.scales_loss)
        nnt_loss_scaler_succeed(&scaler);
    s->state.scaler = scaler;
    return 0;
}

int nnt_stepper_backward(nnt_stepper *stepper, const nnt_backward *backward, nnt_error *err)
{
    size_t samples;
    NNT_TRY(nnt_stepper_check_backward(stepper, backward, &samples, err));
    nnt_mode mode = NNT_LEARNS | NNT_FINDS_GRADIENTS |
                    (backward->from_loss ? loss_mode(&stepper->forward) : 0) |
                    (backward->from_outputs ? NNT_TAKES_OUTPUT_GRADIENTS : 0) |
                    (stepper->gives_input_gradients ? NNT_GIVES_INPUT_GRADIENTS : 0);
    nnt_step step = {.source = &stepper->source,
                     .seed = stepper->forward_seed,
                     .iteration = stepper->state.iteration,
                     .part = {.index = stepper->backwards, .share = backward->scale},
                     .input_gradients = stepper->values + first_input_gradient(stepper->model)};
    stepper->backward_samples = 0;
    NNT_TRY(run_until_finite(stepper, mode, &step, err));
    stepper->backwards++;
    stepper->backward_samples = samples;
    return 0;
}

static int require_gradients(const nnt_stepper *stepper, nnt_error *err)
{
    if (stepper->backwards)
        return 0;
    return nnt_fail(err, -EINVAL,
                    "there are no gradients: no backward pass since the last update or reset");
}

int nnt_stepper_update(nnt_stepper *stepper, double learning_rate, nnt_error *err)
{
    NNT_TRY(require_gradients(stepper, err));
    nnt_stepper_forget_forward(stepper);
    nnt_step step = {.iteration = stepper->state.iteration, .learning_rate = learning_rate};
    NNT_TRY(nnt_session_run(stepper->session, NNT_MODE_UPDATE, 1, &step, err));
    stepper->state.iteration++;
    stepper->forwards = 0;
    nnt_stepper_reset(stepper);
    return 0;
}

void nnt_stepper_reset(nnt_stepper *stepper)
{
    stepper->backwards = 0;
}

int nnt_stepper_check_gradient(const nnt_stepper *stepper, const nnt_variable *weight,
                               nnt_error *err)
{
    if (!stepper->weight_reached[weight->index])
        return nnt_fail(err, -ENODATA, "\"%s\" has no gradient: %s", weight->name,
                        weight->trained ? "none reaches it" : "it is not a trained weight");
    return require_gradients(stepper, err);
}

void nnt_stepper_read_gradient(const nnt_stepper *stepper, const nnt_variable *weight, size_t first,
                               size_t count, float *values)
{
    nnt_arena *arena = nnt_session_machine(stepper->session)->arena;
    size_t per_tile = nnt_shape_count(&(weight->n_tiles ? weight->tiles[0] : weight)->type.shape);
    for (size_t done = 0; done < count;) {
        size_t at = first + done;
        size_t some = nnt_min(count - done, per_tile - at % per_tile);
        const nnt_variable *tile = weight->n_tiles ? weight->tiles[at / per_tile] : weight;
        nnt_arena_read(arena, tile->gradient_sum, at % per_tile, some, values + done);
        done += some;
    }
}

int nnt_stepper_input_gradient(const nnt_stepper *stepper, size_t input, const nnt_rows **out,
                               size_t *samples, nnt_error *err)
{
    const char *name = stepper->model->slots[input].name;
    if (!stepper->input_reached[input])
        return nnt_fail(err, -ENODATA, "input \"%s\" has no gradient: %s", name,
                        stepper->gives_input_gradients ? "none reaches it"
                                                       : "the trainer has input_gradients=false");
    if (!stepper->backward_samples)
        return nnt_fail(err, -EINVAL, "input \"%s\" has no gradient before a backward pass", name);
    *out = &stepper->rows[first_input_gradient(stepper->model) + input];
    *samples = stepper->backward_samples;
    return 0;
}

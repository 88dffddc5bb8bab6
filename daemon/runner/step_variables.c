/* A trainer's calls that name a weight, its state or an input. Values pass a chunk at a time. */
#include "daemon/runner/step.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/checked.h"
#include "daemon/runner/describe.h"
#include "engine/network/network.h"

enum {
    CHUNK_ELEMENTS = NNT_CHUNK_BYTES / sizeof(float)
};

/* One chunk of a variable. */
typedef struct {
    const nnt_variable *variable;
    size_t first;
    size_t count;
    float *values;
} chunk;

typedef int chunk_fn(nnt_step_job *job, const chunk *c, nnt_error *err);

static nnt_arena *arena_of(const nnt_step_job *job)
{
    return nnt_session_machine(job->task->session)->arena;
}

static int for_each_chunk(nnt_step_job *job, const nnt_variable *variable, chunk_fn *visit,
                          nnt_error *err)
{
    size_t total = nnt_shape_count(&variable->type.shape);
    NNT_AUTO_FREE float *values = nnt_calloc(nnt_min(total, CHUNK_ELEMENTS), sizeof *values);
    if (!values)
        return nnt_fail_memory(err);
    for (size_t first = 0; first < total; first += CHUNK_ELEMENTS) {
        chunk c = {variable, first, nnt_min(CHUNK_ELEMENTS, total - first), values};
        int rc = visit(job, &c, err);
        if (rc < 0)
            return nnt_fail_within(err, rc, "\"%s\"", variable->name);
    }
    return nnt_arena_flush(arena_of(job), err);
}

static int find_variable(const nnt_step_job *job, const char *name, const nnt_variable **out,
                         nnt_error *err)
{
    const nnt_variables *variables = &job->task->model->variables;
    if (!name)
        return nnt_fail(err, -EINVAL, "the call names no weight");
    *out = nnt_variables_find(variables, name);
    if (*out)
        return 0;
    return nnt_fail(err, -ENOENT, "the model has no \"%.200s\"; names are like \"%s\"", name,
                    variables->count ? variables->items[0]->name : "layer:weight");
}

static int give_chunks(nnt_step_job *job, const nnt_variable *variable, chunk_fn *give,
                       nnt_error *err)
{
    NNT_TRY(nnt_step_place(job, &variable->type.shape, 1, err));
    return job->result.room_bytes ? 0 : for_each_chunk(job, variable, give, err);
}

static int give_values(nnt_step_job *job, const chunk *c, nnt_error *err)
{
    nnt_arena_read(arena_of(job), c->variable, c->first, c->count, c->values);
    return nnt_step_write(job->shared_fd, job->result.tensors[0], c->first, c->count, c->values,
                          err);
}

int nnt_step_give_variable(nnt_step_job *job, nnt_error *err)
{
    const nnt_variable *variable;
    NNT_TRY(find_variable(job, job->call->read->name, &variable, err));
    return give_chunks(job, variable, give_values, err);
}

/* The inputs of one layer are "name", "name(1)" and so on. Returns n_inputs if none is meant. */
static size_t find_input(const nnt_model *model, const char *name)
{
    size_t length = strcspn(name, "(");
    size_t among = 0;
    for (size_t i = 0; i < model->n_inputs; i++) {
        const char *layer = model->slots[i].name;
        if (strlen(layer) != length || strncasecmp(layer, name, length) != 0)
            continue;
        char suffix[32];
        snprintf(suffix, sizeof suffix, "(%zu)", among++);
        if (!name[length] || strcmp(name + length, suffix) == 0)
            return i;
    }
    return model->n_inputs;
}

static int give_input_gradient(nnt_step_job *job, size_t input, nnt_error *err)
{
    const nnt_rows *rows;
    size_t samples;
    NNT_TRY(nnt_stepper_input_gradient(job->stepper, input, &rows, &samples, err));
    nnt_shape shape = nnt_shape_of_batch(&rows->sample, samples);
    NNT_TRY(nnt_step_place(job, &shape, 1, err));
    if (job->result.room_bytes)
        return 0;
    return nnt_step_write(job->shared_fd, job->result.tensors[0], 0, nnt_shape_count(&shape),
                          rows->values, err);
}

static int give_gradients(nnt_step_job *job, const chunk *c, nnt_error *err)
{
    nnt_stepper_read_gradient(job->stepper, c->variable, c->first, c->count, c->values);
    return nnt_step_write(job->shared_fd, job->result.tensors[0], c->first, c->count, c->values,
                          err);
}

int nnt_step_give_gradient(nnt_step_job *job, nnt_error *err)
{
    const nnt_model *model = job->task->model;
    const char *name = job->call->gradient->name;
    size_t input = name ? find_input(model, name) : model->n_inputs;
    if (input < model->n_inputs)
        return give_input_gradient(job, input, err);
    if (name && !strchr(name, ':'))
        return nnt_fail(err, -ENOENT, "the model has no input \"%.200s\"; its first is \"%s\"",
                        name, model->slots[0].name);
    const nnt_variable *weight;
    NNT_TRY(find_variable(job, name, &weight, err));
    NNT_TRY(nnt_stepper_check_gradient(job->stepper, weight, err));
    return give_chunks(job, weight, give_gradients, err);
}

static int check_given(nnt_step_job *job, const chunk *c, nnt_error *err)
{
    return nnt_step_read(job->shared_fd, job->call->write->value, c->first, c->count, c->values,
                         err);
}

static int take_given(nnt_step_job *job, const chunk *c, nnt_error *err)
{
    NNT_TRY(check_given(job, c, err));
    nnt_arena_write(arena_of(job), c->variable, c->first, c->count, c->values);
    return 0;
}

int nnt_step_take_variable(nnt_step_job *job, nnt_error *err)
{
    const Nnt__Pb__TrainerWrite *call = job->call->write;
    const nnt_variable *variable;
    NNT_TRY(find_variable(job, call->name, &variable, err));
    if (variable->form != NNT_FORM_FP32)
        return nnt_fail(err, -EINVAL,
                        "\"%s\" is frozen and rounded; to write it, set frozen_type=fp32",
                        variable->name);
    if (!call->value)
        return nnt_fail(err, -EINVAL, "the call has no value for \"%s\"", variable->name);
    nnt_shape shape;
    NNT_TRY(nnt_shape_from_dims(call->value->dims, call->value->n_dims, &shape, err));
    if (!nnt_shape_fits(&shape, &variable->type.shape))
        return nnt_fail(err, -EINVAL, "\"%s\" has shape %s, and was given %s", variable->name,
                        NNT_SHAPE_TEXT(variable->type.shape), NNT_SHAPE_TEXT(shape));
    NNT_TRY(for_each_chunk(job, variable, check_given, err));

    if (variable->role != NNT_OPTIMIZER_STATE)
        nnt_stepper_forget_forward(job->stepper);
    job->wrote_frozen |= variable->role == NNT_WEIGHT && !variable->trained;
    return for_each_chunk(job, variable, take_given, err);
}

static int check_finite(nnt_step_job *job, const chunk *c, nnt_error *err)
{
    nnt_arena_read(arena_of(job), c->variable, c->first, c->count, c->values);
    for (size_t i = 0; i < c->count; i++) {
        if (!isfinite(c->values[i]))
            return nnt_fail(err, -ERANGE, "training diverged: it holds NaN or infinity");
    }
    return 0;
}

int nnt_step_check_variables(nnt_step_job *job, nnt_error *err)
{
    const nnt_variables *variables = &job->task->model->variables;
    for (size_t i = 0; i < variables->count; i++) {
        if (!nnt_stored_array_is_mask(variables->items[i]->stored))
            NNT_TRY(for_each_chunk(job, variables->items[i], check_finite, err));
    }
    return 0;
}

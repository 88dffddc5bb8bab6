/* A stepper: training with forward, backward and update as separate calls.
 *
 * It keeps the batch between calls, and no activation: a backward pass runs the forward pass again,
 * with the same random numbers. So any budget's plan serves, and the workspace is free in between.
 * A call in the wrong order fails with -EINVAL and changes nothing. */
#pragma once

#include "engine/runtime/loss_scaler.h"
#include "engine/runtime/session.h"

typedef struct nnt_stepper nnt_stepper;

/* What a checkpoint keeps of it. */
typedef struct {
    uint64_t iteration;
    nnt_loss_scaler scaler;
} nnt_stepper_state;

typedef struct {
    size_t samples; /* From 1 to the model's batch size. */
    bool has_labels;
    bool has_sample_weights;
    bool evaluates; /* As in inference: no dropout, no statistic changes, and no backward pass. */
} nnt_forward;

typedef struct {
    bool from_loss;
    bool from_outputs;
    double scale; /* Above 0. */
} nnt_backward;

/* Rows of floats, one for each sample. */
typedef struct {
    float *values;
    nnt_shape sample;
} nnt_rows;

/* The mode that a stepper's session must be fitted for, and what it needs besides the arena. */
nnt_mode nnt_stepper_mode(const nnt_model *model, bool input_gradients);
uint64_t nnt_stepper_bytes(const nnt_model *model, bool input_gradients);

/* The session is borrowed. */
int nnt_stepper_new(nnt_session *session, uint64_t seed, bool input_gradients, nnt_stepper **out,
                    nnt_error *err);
void nnt_stepper_free(nnt_stepper *stepper);
NNT_DEFINE_AUTO(nnt_stepper, nnt_stepper_free)

nnt_stepper_state *nnt_stepper_counters(nnt_stepper *stepper);

/* Where the caller puts a slot's batch before the pass that reads it, and finds an output. */
const nnt_rows *nnt_stepper_slot(const nnt_stepper *stepper, size_t slot);
const nnt_rows *nnt_stepper_output(const nnt_stepper *stepper, size_t output);

/* Call it before changing a weight or the batch: the last forward pass then no longer counts. */
void nnt_stepper_forget_forward(nnt_stepper *stepper);

int nnt_stepper_forward(nnt_stepper *stepper, const nnt_forward *forward, double *loss,
                        nnt_error *err);

/* Fails unless a backward pass may follow. Gives the size of its batch. */
int nnt_stepper_check_backward(const nnt_stepper *stepper, const nnt_backward *backward,
                               size_t *samples, nnt_error *err);

/* Adds to the weights' gradients, and replaces those of the inputs. */
int nnt_stepper_backward(nnt_stepper *stepper, const nnt_backward *backward, nnt_error *err);

/* Both empty the weights' gradients. */
int nnt_stepper_update(nnt_stepper *stepper, double learning_rate, nnt_error *err);
void nnt_stepper_reset(nnt_stepper *stepper);

/* Fails unless the weight has a gradient, which the second then copies, as nnt_arena_read(). */
int nnt_stepper_check_gradient(const nnt_stepper *stepper, const nnt_variable *weight,
                               nnt_error *err);
void nnt_stepper_read_gradient(const nnt_stepper *stepper, const nnt_variable *weight, size_t first,
                               size_t count, float *values);

/* That of the last backward pass, whose batch had `*samples`. */
int nnt_stepper_input_gradient(const nnt_stepper *stepper, size_t input, const nnt_rows **out,
                               size_t *samples, nnt_error *err);

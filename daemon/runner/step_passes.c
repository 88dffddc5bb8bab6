/* A trainer's forward, backward and update calls. */
#include "daemon/runner/step.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "daemon/runner/describe.h"

static int check_counts(const nnt_model *model, const Nnt__Pb__TrainerForward *call, nnt_error *err)
{
    if (call->n_inputs != model->n_inputs)
        return nnt_fail(err, -EINVAL, "the model has %zu inputs, and was given %zu",
                        model->n_inputs, call->n_inputs);
    if (call->n_labels)
        NNT_TRY(nnt_model_require_loss(model, err));
    if (call->n_labels && call->n_labels != model->n_labels)
        return nnt_fail(err, -EINVAL, "the model has %zu labels, and was given %zu",
                        model->n_labels, call->n_labels);
    if (call->sample_weights && !call->n_labels)
        return nnt_fail(err, -EINVAL, "sample weights weigh the loss, which needs labels");
    if (call->outputs > model->n_outputs)
        return nnt_fail(err, -EINVAL, "%u outputs were asked for, but the model has %zu",
                        call->outputs, model->n_outputs);
    return 0;
}

static int count_batch(const nnt_model *model, const Nnt__Pb__Tensor *input, size_t *samples,
                       nnt_error *err)
{
    int rc = nnt_count_samples(input, &model->slots[0].shape, samples, err);
    if (rc < 0)
        return nnt_fail_within(err, rc, "input \"%s\"", model->slots[0].name);
    if (*samples > model->batch_size)
        return nnt_fail(
            err, -EINVAL,
            "found %zu samples, and batch_size is %zu; raise it when opening the trainer", *samples,
            model->batch_size);
    return 0;
}

static int read_sample_weights(nnt_step_job *job, size_t samples, nnt_error *err)
{
    const nnt_rows *rows =
        nnt_stepper_slot(job->stepper, nnt_sample_weights_slot(job->task->model));
    NNT_TRY(
        nnt_step_read_rows(job->shared_fd, job->call->forward->sample_weights, samples, rows, err));
    for (size_t i = 0; i < samples; i++) {
        if (rows->values[i] < 0)
            return nnt_fail(err, -EINVAL, "element %zu is negative", i);
    }
    return 0;
}

static int read_batch(nnt_step_job *job, size_t samples, nnt_error *err)
{
    const Nnt__Pb__TrainerForward *call = job->call->forward;
    nnt_stepper_forget_forward(job->stepper);
    for (size_t slot = 0; slot < call->n_inputs + call->n_labels; slot++) {
        const nnt_port *port = &job->task->model->slots[slot];
        const nnt_rows *rows = nnt_stepper_slot(job->stepper, slot);
        bool is_input = slot < call->n_inputs;
        int rc = is_input
                     ? nnt_step_read_rows(job->shared_fd, call->inputs[slot], samples, rows, err)
                     : nnt_step_read_label(job->shared_fd, call->labels[slot - call->n_inputs],
                                           samples, port->kind, rows, err);
        if (rc < 0)
            return nnt_fail_within(err, rc, "%s \"%s\"", is_input ? "input" : "label", port->name);
    }
    int rc = call->sample_weights ? read_sample_weights(job, samples, err) : 0;
    return rc < 0 ? nnt_fail_within(err, rc, "sample weights") : 0;
}

static int place_outputs(nnt_step_job *job, size_t samples, nnt_error *err)
{
    size_t count = job->call->forward->outputs;
    nnt_shape *shapes = nnt_region_alloc(&job->region, count, sizeof *shapes);
    if (!shapes)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        shapes[i] = nnt_shape_of_batch(&job->task->model->outputs[i].shape, samples);
    return nnt_step_place(job, shapes, count, err);
}

int nnt_step_forward(nnt_step_job *job, nnt_error *err)
{
    const Nnt__Pb__TrainerForward *call = job->call->forward;
    nnt_forward forward = {.has_labels = call->n_labels > 0,
                           .has_sample_weights = call->sample_weights != NULL,
                           .evaluates = !call->training};
    NNT_TRY(check_counts(job->task->model, call, err));
    NNT_TRY(count_batch(job->task->model, call->inputs[0], &forward.samples, err));
    NNT_TRY(place_outputs(job, forward.samples, err));
    if (job->result.room_bytes)
        return 0;
    NNT_TRY(read_batch(job, forward.samples, err));

    double loss;
    NNT_TRY(nnt_stepper_forward(job->stepper, &forward, &loss, err));
    if (forward.has_labels)
        NNT_PB_SET(&job->result, loss, loss);
    for (size_t i = 0; i < call->outputs; i++) {
        const nnt_rows *rows = nnt_stepper_output(job->stepper, i);
        NNT_TRY(nnt_step_write(job->shared_fd, job->result.tensors[i], 0,
                               forward.samples * nnt_shape_count(&rows->sample), rows->values,
                               err));
    }
    return 0;
}

static int read_output_gradient(nnt_step_job *job, size_t output, size_t samples, nnt_error *err)
{
    const nnt_model *model = job->task->model;
    const Nnt__Pb__Tensor *tensor = job->call->backward->output_gradients[output];
    const nnt_rows *rows = nnt_stepper_slot(job->stepper, nnt_output_gradient_slot(model, output));
    if (!tensor->has_shared_offset && !tensor->has_data) {
        memset(rows->values, 0, samples * nnt_shape_count(&rows->sample) * sizeof(float));
        return 0;
    }
    int rc = nnt_step_read_rows(job->shared_fd, tensor, samples, rows, err);
    return rc < 0 ? nnt_fail_within(err, rc, "gradient of \"%s\"", model->outputs[output].name) : 0;
}

int nnt_step_backward(nnt_step_job *job, nnt_error *err)
{
    const Nnt__Pb__TrainerBackward *call = job->call->backward;
    size_t given = call->n_output_gradients;
    nnt_backward backward = {call->has_loss ? call->loss : !given, given > 0, call->scale};
    if (given && given != job->task->model->n_outputs)
        return nnt_fail(err, -EINVAL, "the model has %zu outputs, and was given %zu gradients",
                        job->task->model->n_outputs, given);
    if (!isfinite(backward.scale) || backward.scale <= 0)
        return nnt_fail(err, -EINVAL, "scale is %g, expected a number above 0", backward.scale);
    size_t samples;
    NNT_TRY(nnt_stepper_check_backward(job->stepper, &backward, &samples, err));
    for (size_t i = 0; i < given; i++)
        NNT_TRY(read_output_gradient(job, i, samples, err));
    return nnt_stepper_backward(job->stepper, &backward, err);
}

int nnt_step_update(nnt_step_job *job, nnt_error *err)
{
    const Nnt__Pb__TrainerUpdate *call = job->call->update;
    uint64_t iteration = nnt_stepper_counters(job->stepper)->iteration;
    double rate = call->has_learning_rate
                      ? call->learning_rate
                      : nnt_schedule_rate(&job->task->model->schedule, iteration);
    if (isnan(rate) || rate < 0 || rate > FLT_MAX)
        return nnt_fail(err, -EINVAL, "the learning rate is %g, expected a number from 0", rate);
    NNT_TRY(nnt_stepper_update(job->stepper, rate, err));
    NNT_PB_SET(&job->state, steps, job->state.steps + 1);
    return 0;
}

int nnt_step_reset(nnt_step_job *job, nnt_error *err)
{
    (void)err;
    nnt_stepper_reset(job->stepper);
    return 0;
}

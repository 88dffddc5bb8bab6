/* The job that trains as its client says, until the channel closes. */
#include "daemon/runner/step.h"

#include "base/io.h"
#include "daemon/runner/checkpoint.h"

#define ROW(body) [NNT__PB__TRAINER_CALL__BODY_##body]

static nnt_step_call_fn *const calls[] = {
    ROW(FORWARD) = nnt_step_forward,
    ROW(BACKWARD) = nnt_step_backward,
    ROW(UPDATE) = nnt_step_update,
    ROW(RESET) = nnt_step_reset,
    ROW(GRADIENT) = nnt_step_give_gradient,
    ROW(READ) = nnt_step_give_variable,
    ROW(WRITE) = nnt_step_take_variable,
    /* Saving follows. It cannot be taken back half way, so its failure ends the job. */
    ROW(COMMIT) = nnt_step_check_variables,
};

int nnt_step_place(nnt_step_job *job, const nnt_shape *shapes, size_t count, nnt_error *err)
{
    return nnt_step_place_results(job->shared_fd, job->call->result_offset, shapes, count,
                                  &job->region, &job->result, err);
}

/* As in a run, only continue_train takes over the optimizer's state and counters. */
static int load(nnt_step_job *job, nnt_error *err)
{
    const nnt_training *training = &job->task->model->training;
    if (!training->continue_train)
        return nnt_task_load(job->task, NNT_WEIGHTS_ONLY, NULL, err);
    Nnt__Pb__TrainingState earlier;
    NNT_TRY(nnt_task_load(job->task, NNT_WITH_OPTIMIZER_STATE, &earlier, err));
    NNT_PB_SET(&job->state, epoch, earlier.epoch);
    nnt_stepper_state *counters = nnt_stepper_counters(job->stepper);
    counters->iteration = earlier.iteration;
    if (earlier.has_loss_scale && training->scales_loss)
        counters->scaler = (nnt_loss_scaler){earlier.loss_scale, earlier.good_steps};
    return 0;
}

static int save(nnt_step_job *job, nnt_error *err)
{
    const nnt_stepper_state *counters = nnt_stepper_counters(job->stepper);
    NNT_PB_SET(&job->state, iteration, counters->iteration);
    if (job->task->model->training.scales_loss) {
        NNT_PB_SET(&job->state, loss_scale, counters->scaler.scale);
        NNT_PB_SET(&job->state, good_steps, counters->scaler.good_steps);
    }
    /* Saving takes frozen weights to be as they were, unless the job started from no checkpoint. */
    const Nnt__Pb__Job *original = job->task->job;
    Nnt__Pb__Job saving = *original;
    if (job->wrote_frozen)
        saving.checkpoint = NULL;
    job->task->job = &saving;
    int rc = nnt_task_save(job->task, NNT_WITH_OPTIMIZER_STATE, &job->state, err);
    job->task->job = original;
    job->wrote_frozen = false;
    return rc < 0 ? rc : nnt_runner_await_commit(&job->task->link, err);
}

static int refuse(nnt_task *task, nnt_error *why, nnt_error *err)
{
    Nnt__Pb__Error error = NNT__PB__ERROR__INIT;
    NNT_PB_SET(&error, code, (uint32_t)-why->code);
    error.message = why->message;
    Nnt__Pb__TrainerResult result = NNT__PB__TRAINER_RESULT__INIT;
    result.error = &error;
    return NNT_RUNNER_SEND(&task->link, TRAINER_RESULT, trainer_result, &result, err);
}

static int dispatch(nnt_step_job *job, nnt_error *err)
{
    size_t body = job->call->body_case;
    if (body >= NNT_COUNT(calls) || !calls[body])
        return nnt_fail(err, -ENOTSUP, "this daemon does not know that call of a trainer");
    return calls[body](job, err);
}

static int answer_next(nnt_step_job *job, nnt_error *err)
{
    nnt_runner_link *link = &job->task->link;
    NNT_AUTO_MESSAGE Nnt__Pb__ToRunner *message = NULL;
    NNT_AUTO_CLOSE int shared_fd = -1;
    NNT_TRY(nnt_runner_receive_shared(link, NNT__PB__TO_RUNNER__BODY_TRAINER_CALL, &message,
                                      &shared_fd, err));
    nnt_region_clear(&job->region);
    job->call = message->trainer_call;
    job->shared_fd = shared_fd;
    job->result = (Nnt__Pb__TrainerResult)NNT__PB__TRAINER_RESULT__INIT;
    nnt_error why;
    if (dispatch(job, &why) < 0)
        return refuse(job->task, &why, err);
    if (job->call->body_case == NNT__PB__TRAINER_CALL__BODY_COMMIT)
        NNT_TRY(save(job, err));
    return NNT_RUNNER_SEND(link, TRAINER_RESULT, trainer_result, &job->result, err);
}

int nnt_task_step(nnt_task *task, nnt_error *err)
{
    NNT_AUTO(nnt_stepper) stepper = NULL;
    NNT_TRY(nnt_stepper_new(task->session, task->job->seed, task->job->trainer->input_gradients,
                            &stepper, err));
    nnt_step_job job = {task, stepper, .state = NNT__PB__TRAINING_STATE__INIT};
    NNT_TRY(load(&job, err));
    int rc = nnt_runner_send_ready(&task->link, err);
    while (rc == 0)
        rc = answer_next(&job, err);
    nnt_region_clear(&job.region);
    return rc == -ECONNRESET ? 0 : rc;
}

/* Evaluation, within a run and as a job of its own. */
#include "daemon/runner/evaluate.h"

#include "daemon/runner/checkpoint.h"

Nnt__Pb__Score nnt_score_of(double loss_sum, uint64_t correct, uint64_t samples)
{
    Nnt__Pb__Score score = NNT__PB__SCORE__INIT;
    NNT_PB_SET(&score, loss, loss_sum / (double)samples);
    NNT_PB_SET(&score, accuracy, (double)correct / (double)samples);
    NNT_PB_SET(&score, samples, samples);
    return score;
}

size_t nnt_task_batch_at(const nnt_task *task, const nnt_data *data, uint64_t position)
{
    uint64_t left = nnt_data_samples(data) - position;
    return left < task->model->batch_size ? (size_t)left : task->model->batch_size;
}

int nnt_task_compile(nnt_task *task, nnt_mode mode, const nnt_data *data, nnt_error *err)
{
    if (!data)
        return 0;
    nnt_program *program;
    size_t last = nnt_data_samples(data) % task->model->batch_size;
    NNT_TRY(
        nnt_session_program(task->session, mode, nnt_task_batch_at(task, data, 0), &program, err));
    return last ? nnt_session_program(task->session, mode, last, &program, err) : 0;
}

int nnt_task_evaluate(nnt_task *task, const nnt_data *data, Nnt__Pb__Score *score, nnt_error *err)
{
    double loss_sum = 0;
    uint64_t correct = 0;
    nnt_step step = {.source = nnt_data_source(data)};
    while (step.position < nnt_data_samples(data) && !task->link.stop_requested) {
        size_t batch = nnt_task_batch_at(task, data, step.position);
        NNT_TRY(nnt_session_run(task->session, NNT_MODE_EVAL, batch, &step, err));
        loss_sum += step.loss * (double)batch;
        correct += step.correct;
        step.position += batch;
        NNT_TRY(nnt_runner_poll(&task->link, err));
    }
    *score = nnt_score_of(loss_sum, correct, nnt_data_samples(data));
    return 0;
}

int nnt_task_eval(nnt_task *task, nnt_error *err)
{
    NNT_AUTO(nnt_data) data = NULL;
    NNT_TRY(nnt_data_new(task, task->job->data, 0, &data, err));
    NNT_TRY(nnt_task_load(task, NNT_WEIGHTS_ONLY, NULL, err));
    Nnt__Pb__Score score;
    NNT_TRY(nnt_task_evaluate(task, data, &score, err));
    if (task->link.stop_requested)
        return nnt_fail(err, -ECANCELED, "the evaluation was stopped");

    Nnt__Pb__Done done = NNT__PB__DONE__INIT;
    done.score = &score;
    return NNT_RUNNER_SEND(&task->link, DONE, done, &done, err);
}

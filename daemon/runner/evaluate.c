/* Evaluation, within a run and as a job of its own. */
#include "daemon/runner/evaluate.h"

#include "daemon/runner/checkpoint.h"
#include "daemon/runner/class_report.h"
#include "daemon/runner/prefix_cache.h"
#include "daemon/runner/ration.h"
#include "daemon/runner/validation.h"

bool nnt_scores_labels(const nnt_model *model)
{
    return model->slots[model->n_inputs].classes > 0;
}

/* The sums are over `judged` samples or labels. */
static Nnt__Pb__Score score_of(double loss_sum, uint64_t correct, uint64_t judged, uint64_t samples)
{
    /* Samples that are all padding have no loss, but no samples have no score. */
    double divisor = (double)(samples && !judged ? 1 : judged);
    Nnt__Pb__Score score = NNT__PB__SCORE__INIT;
    NNT_PB_SET(&score, loss, loss_sum / divisor);
    NNT_PB_SET(&score, accuracy, (double)correct / divisor);
    NNT_PB_SET(&score, samples, samples);
    return score;
}

Nnt__Pb__Score nnt_score_of_epoch(const Nnt__Pb__TrainingState *state)
{
    uint64_t judged = state->has_labels ? state->labels : state->position;
    return score_of(state->loss_sum, state->correct, judged, state->position);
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

/* `tally` may be NULL. */
static int evaluate(nnt_task *task, const nnt_data *data, nnt_class_tally *tally,
                    Nnt__Pb__Score *score, nnt_error *err)
{
    double loss_sum = 0;
    uint64_t correct = 0;
    uint64_t judged = 0;
    nnt_step step = {.tally = tally};
    while (step.position < nnt_data_samples(data) && !task->link.stop_requested) {
        size_t batch = nnt_task_batch_at(task, data, step.position);
        NNT_TRY(nnt_task_run_batch(task, NNT_MODE_EVAL, data, batch, &step, err));
        uint64_t count = nnt_scores_labels(task->model) ? step.labels : batch;
        loss_sum += step.loss * (double)count;
        judged += count;
        correct += step.correct;
        step.position += batch;
        NNT_TRY(nnt_runner_poll(&task->link, err));
    }
    /* A score over no samples is absent. */
    *score = nnt_data_is_exhausted(data)
                 ? score_of(0, 0, 0, 0)
                 : score_of(loss_sum, correct, judged, nnt_data_samples(data));
    return 0;
}

int nnt_task_evaluate(nnt_task *task, const nnt_data *data, Nnt__Pb__Score *score, nnt_error *err)
{
    return evaluate(task, data, NULL, score, err);
}

static int score_source(nnt_task *task, const Nnt__Pb__JobData *source, nnt_stream stream,
                        Nnt__Pb__Score *score, nnt_error *err)
{
    *score = (Nnt__Pb__Score)NNT__PB__SCORE__INIT;
    NNT_AUTO(nnt_data) data = NULL;
    NNT_TRY(nnt_data_new(task, source, stream, &data, err));
    return data ? nnt_task_evaluate(task, data, score, err) : 0;
}

/* Scores one side of a background run's gate. The daemon stops it only by killing it. */
static int run_trial(nnt_task *task, nnt_error *err)
{
    Nnt__Pb__Score valid;
    Nnt__Pb__Score guard;
    NNT_TRY(nnt_task_load(task, NNT_WEIGHTS_ONLY, NULL, err));
    NNT_TRY(score_source(task, task->job->valid, NNT_STREAM_VALID, &valid, err));
    NNT_TRY(score_source(task, task->job->guard, NNT_STREAM_GUARD, &guard, err));

    Nnt__Pb__Report report = NNT__PB__REPORT__INIT;
    NNT_PB_SET(&report, written_bytes, nnt_task_swap_traffic(task).written_bytes);
    NNT_TRY(NNT_RUNNER_SEND(&task->link, REPORT, report, &report, err));

    Nnt__Pb__Trial trial = NNT__PB__TRIAL__INIT;
    trial.valid = &valid;
    trial.guard = &guard;
    Nnt__Pb__Done done = NNT__PB__DONE__INIT;
    done.trial = &trial;
    NNT_PB_SET(&done, by_accuracy, nnt_validation_gates_by_accuracy(task->model));
    return NNT_RUNNER_SEND(&task->link, DONE, done, &done, err);
}

int nnt_task_eval(nnt_task *task, nnt_error *err)
{
    if (!task->job->data)
        return run_trial(task, err);
    NNT_AUTO(nnt_data) data = NULL;
    NNT_TRY(nnt_data_new(task, task->job->data, NNT_STREAM_TRAIN, &data, err));
    NNT_TRY(nnt_task_load(task, NNT_WEIGHTS_ONLY, NULL, err));
    NNT_AUTO_REGION region = {0};
    nnt_class_tally *tally;
    NNT_TRY(nnt_class_report_begin(task->model, &region, &tally, err));
    Nnt__Pb__Score score;
    NNT_TRY(evaluate(task, data, tally, &score, err));
    if (task->link.stop_requested)
        return nnt_fail(err, -ECANCELED, "the evaluation was stopped");
    if (!score.samples)
        return nnt_fail(err, -ENODATA, "all the samples of \"%s\" were removed meanwhile",
                        task->job->data->name);

    Nnt__Pb__ClassReport classes;
    if (nnt_class_report_describe(task, tally, &classes))
        score.classes = &classes;
    Nnt__Pb__Done done = NNT__PB__DONE__INIT;
    done.score = &score;
    return NNT_RUNNER_SEND(&task->link, DONE, done, &done, err);
}

/* Sets up the training job. All that the loop depends on is in its TrainingState, so a run that
 * starts from any of its checkpoints goes on exactly as it would have. */
#include "daemon/runner/train.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/parse.h"
#include "daemon/runner/checkpoint.h"
#include "daemon/runner/evaluate.h"
#include "daemon/runner/prefix_cache.h"
#include "daemon/runner/profile.h"
#include "daemon/runner/validation.h"

static void training_job_free(nnt_training_job *t)
{
    nnt_prefix_cache_free(NNT_MOVE(t->task->train_cache));
    nnt_prefix_cache_free(NNT_MOVE(t->task->valid_cache));
    nnt_data_free(t->data);
    nnt_data_free(t->valid);
    nnt_data_free(t->test);
    free(t);
}

NNT_DEFINE_AUTO(nnt_training_job, training_job_free)

static int open_data(nnt_training_job *t, nnt_error *err)
{
    nnt_task *task = t->task;
    const Nnt__Pb__Job *job = task->job;
    NNT_TRY(nnt_data_new(task, job->data, NNT_STREAM_TRAIN, &t->data, err));
    NNT_TRY(nnt_data_new(task, job->valid, NNT_STREAM_VALID, &t->valid, err));
    NNT_AUTO(nnt_data) guard = NULL; /* Only to check it. */
    NNT_TRY(nnt_data_new(task, job->guard, NNT_STREAM_GUARD, &guard, err));
    return nnt_data_new(task, job->test, NNT_STREAM_TEST, &t->test, err);
}

/* A run that continues an earlier one takes over its counters, but starts an epoch afresh. */
static int load(nnt_training_job *t, nnt_error *err)
{
    nnt_task *task = t->task;
    Nnt__Pb__TrainingState *state = &t->state;
    *state = (Nnt__Pb__TrainingState)NNT__PB__TRAINING_STATE__INIT;
    if (task->job->resume && t->profile)
        NNT_TRY(nnt_profile_resume(t->profile, task->job->checkpoint, err));
    if (task->job->resume)
        return nnt_task_load(task, NNT_WITH_OPTIMIZER_STATE, state, err);
    if (!task->model->training.continue_train)
        return nnt_task_load(task, NNT_WEIGHTS_ONLY, NULL, err);

    Nnt__Pb__TrainingState earlier;
    NNT_TRY(nnt_task_load(task, NNT_WITH_OPTIMIZER_STATE, &earlier, err));
    NNT_PB_SET(state, iteration, earlier.iteration);
    NNT_PB_SET(state, epoch, earlier.epoch);
    NNT_PB_SET(state, first_epoch, earlier.epoch);
    if (earlier.has_loss_scale && task->model->training.scales_loss) {
        NNT_PB_SET(state, loss_scale, earlier.loss_scale);
        NNT_PB_SET(state, good_steps, earlier.good_steps);
    }
    return 0;
}

static int count_steps(nnt_training_job *t, nnt_error *err)
{
    const nnt_model *model = t->task->model;
    uint64_t done = t->state.first_epoch;
    t->steps_per_epoch = (nnt_data_samples(t->data) - 1) / model->batch_size + 1;
    t->total_steps = t->task->job->steps;
    if (t->total_steps)
        return 0;
    if (done >= model->epochs)
        return nnt_fail(err, -EALREADY,
                        "nothing is left to train: continue_train goes on after epoch %" PRIu64
                        ", and epochs is %zu; raise epochs, or set continue_train=false",
                        done, model->epochs);
    if (__builtin_mul_overflow(t->steps_per_epoch, model->epochs - done, &t->total_steps))
        return nnt_fail(err, -ERANGE, "the run would have too many steps to count");
    return 0;
}

static int open_caches(nnt_training_job *t, nnt_error *err)
{
    nnt_task *task = t->task;
    if (t->total_steps <= t->steps_per_epoch)
        return 0;
    NNT_TRY(nnt_prefix_cache_new(task, NNT_MODE_TRAIN, t->data, &task->train_cache, err));
    return nnt_prefix_cache_new(task, NNT_MODE_EVAL, t->valid, &task->valid_cache, err);
}

/* Everything that can be refused is refused here or on loading, before the first step. */
static int check(nnt_training_job *t, nnt_error *err)
{
    nnt_task *task = t->task;
    NNT_TRY(nnt_validation_check(task, err));
    NNT_TRY(open_data(t, err));
    NNT_TRY(nnt_task_compile(task, NNT_MODE_TRAIN, t->data, err));
    NNT_TRY(nnt_task_compile(task, NNT_MODE_EVAL, t->valid, err));
    NNT_TRY(nnt_task_compile(task, NNT_MODE_EVAL, t->test, err));

    nnt_ration_start(&t->ration, task);
    uint64_t least_bytes = nnt_ration_least_bytes(&t->ration);
    if (task->job->resume || nnt_ration_run_allows(&t->ration, least_bytes))
        return 0;
    return nnt_fail(err, -ENOSPC,
                    "the write limit is too small for one step and a checkpoint; the least that "
                    "would do is %" PRIu64 "M",
                    nnt_whole_mebibytes(least_bytes));
}

/* Loading may write to swap, so a run that is over, or that has to wait, finds that out first. */
static int check_for_work(nnt_training_job *t, nnt_error *err)
{
    uint64_t least_bytes = nnt_ration_least_bytes(&t->ration);
    if (t->task->job->resume)
        NNT_TRY(nnt_task_load_state(t->task, &t->state, err));
    if (t->state.finished)
        return 0;
    if (!nnt_ration_run_allows(&t->ration, least_bytes)) {
        NNT_PB_SET(&t->state, limit_reached, NNT__PB__LIMIT__WRITE_LIMIT);
        NNT_PB_SET(&t->state, finished, true);
    } else if (!nnt_ration_day_allows(&t->ration, least_bytes)) {
        t->wanted_bytes = least_bytes;
    }
    return 0;
}

static int say_ready(nnt_training_job *t, nnt_error *err)
{
    nnt_task *task = t->task;
    t->saved_steps = t->state.steps;
    t->is_saved = task->job->resume;
    t->history = (nnt_history){t->data, t->valid, &t->ration, t->total_steps, .saved = t->state};
    NNT_PB_SET(&t->state, budget_bytes, task->job->budget_bytes);
    NNT_PB_SET(&t->state, part_size, (uint32_t)task->fit->part);

    nnt_log(NNT_LOG_INFO, "training from step %" PRIu64 " with %s kernels and OpenBLAS for %s",
            t->state.steps, nnt_session_machine(task->session)->kernels->name,
            nnt_blas_core_name());
    nnt_pace_start(&t->pace, nnt_task_changing_bytes(task));
    NNT_TRY(nnt_train_report(t, err));
    return nnt_runner_send_ready(&task->link, err);
}

static int train(nnt_training_job *t, nnt_error *err)
{
    NNT_TRY(load(t, err));
    NNT_TRY(count_steps(t, err));
    NNT_TRY(open_caches(t, err));
    if (t->task->job->rehearsal)
        return 0;
    NNT_TRY(say_ready(t, err));
    int rc = nnt_train_until_stopped(t, err);
    if (rc == -ERANGE)
        nnt_blame(t->task, &t->history, &t->state, err);
    if (rc < 0) {
        /* The epochs that led up to a failure are what explains it. */
        nnt_train_report(t, NULL);
        return rc;
    }
    return nnt_runner_await_commit(&t->task->link, err);
}

int nnt_task_train(nnt_task *task, nnt_error *err)
{
    NNT_AUTO(nnt_training_job) t = nnt_calloc(1, sizeof *t);
    if (!t)
        return nnt_fail_memory(err);
    t->task = task;
    t->profile = nnt_session_machine(task->session)->profile;
    NNT_TRY(check(t, err));
    NNT_TRY(check_for_work(t, err));
    if (!t->state.finished && !t->wanted_bytes)
        NNT_TRY(train(t, err));

    Nnt__Pb__Done done = NNT__PB__DONE__INIT;
    NNT_PB_SET(&done, stopped, !t->state.finished && !task->job->rehearsal);
    NNT_PB_SET(&done, limit_reached, t->state.limit_reached);
    NNT_PB_SET(&done, wanted_bytes, t->wanted_bytes);
    return NNT_RUNNER_SEND(&task->link, DONE, done, &done, err);
}

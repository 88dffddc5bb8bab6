/* Measures a training run's progress for the daemon. */
#include "base/clock.h"
#include "daemon/runner/train.h"

static uint64_t epochs_in(const nnt_training_job *t, uint64_t steps)
{
    return t->state.first_epoch + (steps ? (steps - 1) / t->steps_per_epoch + 1 : 1);
}

static void count_swap(nnt_training_job *t)
{
    Nnt__Pb__TrainingState *state = &t->state;
    nnt_swap_traffic before = t->counted;
    t->counted = nnt_task_swap_traffic(t->task);
    NNT_PB_SET(state, swap_read_bytes,
               state->swap_read_bytes + t->counted.read_bytes - before.read_bytes);
    NNT_PB_SET(state, swap_written_bytes,
               state->swap_written_bytes + t->counted.written_bytes - before.written_bytes);
    NNT_PB_SET(state, stalled_seconds,
               state->stalled_seconds + t->counted.stalled_seconds - before.stalled_seconds);
}

static Nnt__Pb__Progress measure_progress(nnt_training_job *t)
{
    Nnt__Pb__TrainingState *state = &t->state;
    Nnt__Pb__Progress progress = NNT__PB__PROGRESS__INIT;
    if (t->pace.steps) {
        double seconds = nnt_clock_seconds() - t->pace.started;
        double steps_left = state->finished ? 0 : (double)(t->total_steps - state->steps);
        NNT_PB_SET(state, step_ms, nnt_pace_step_ms(&t->pace));
        NNT_PB_SET(&progress, samples_per_second, (double)t->pace.samples / seconds);
        NNT_PB_SET(&progress, seconds_left, steps_left * seconds / (double)t->pace.steps);
    }
    count_swap(t);
    uint64_t peak_bytes = nnt_peak_rss_bytes();
    if (peak_bytes > state->peak_rss_bytes)
        NNT_PB_SET(state, peak_rss_bytes, peak_bytes);

    NNT_PB_SET(&progress, swap_read_bytes, state->swap_read_bytes);
    NNT_PB_SET(&progress, swap_written_bytes, state->swap_written_bytes);
    NNT_PB_SET(&progress, stalled_seconds, state->stalled_seconds);
    NNT_PB_SET(&progress, steps, state->steps);
    NNT_PB_SET(&progress, total_steps, t->total_steps);
    NNT_PB_SET(&progress, epoch, epochs_in(t, state->steps));
    NNT_PB_SET(&progress, total_epochs, epochs_in(t, t->total_steps));
    NNT_PB_SET(&progress, step_ms, state->step_ms);
    NNT_PB_SET(&progress, peak_rss_bytes, state->peak_rss_bytes);
    progress.train = t->latest.samples ? &t->latest : NULL;
    return progress;
}

int nnt_train_report(nnt_training_job *t, nnt_error *err)
{
    Nnt__Pb__Progress progress = measure_progress(t);
    Nnt__Pb__Merit merit = NNT__PB__MERIT__INIT;
    NNT_PB_SET(&merit, best_epoch, t->unsaved_best_epoch);
    NNT_PB_SET(&merit, keep_best, t->task->model->training.keep_best);
    NNT_PB_SET(&merit, stopped_early, t->state.stopped_early);
    Nnt__Pb__Epoch *epochs[NNT_UNREPORTED_EPOCHS];
    Nnt__Pb__Report message = NNT__PB__REPORT__INIT;
    message.progress = &progress;
    message.merit = &merit;
    message.epochs = epochs;
    nnt_ration_report(&t->ration, &message);
    for (size_t i = 0; i < t->n_unreported; i++)
        epochs[message.n_epochs++] = &t->unreported[i].message;
    t->n_unreported = 0;
    t->pace.reported = nnt_clock_seconds();
    return NNT_RUNNER_SEND(&t->task->link, REPORT, report, &message, err);
}

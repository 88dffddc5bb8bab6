/* The public functions on runs. */
#include "client/lib/runs.h"

#include <string.h>

#include "client/lib/client.h"
#include "client/lib/profile.h"
#include "client/lib/run_summary.h"

const char *nnt_run_state_string(nnt_run_state state)
{
    static const char *const names[] = {
        [0] = "unknown",
        [NNT_RUN_QUEUED] = "queued",
        [NNT_RUN_RUNNING] = "running",
        [NNT_RUN_PAUSED] = "paused",
        [NNT_RUN_DONE] = "done",
        [NNT_RUN_FAILED] = "failed",
        [NNT_RUN_CANCELLED] = "cancelled",
    };
    return names[(size_t)state < NNT_COUNT(names) ? state : 0];
}

static bool fill_trial(nnt_region *region, const void *message, void *info)
{
    const Nnt__Pb__Trial *trial = message;
    nnt_trial *out = info;
    out->checkpoint = trial->checkpoint;
    return nnt_result_part(region, &nnt_score_result, trial->valid, &out->valid) &&
           nnt_result_part(region, &nnt_score_result, trial->guard, &out->guard);
}

static bool fill_verdict(nnt_region *region, const void *message, void *info)
{
    static const nnt_result_type trial = {sizeof(nnt_trial), fill_trial, NNT_REPLY_NONE};
    static const Nnt__Pb__Trial none = NNT__PB__TRIAL__INIT;
    const Nnt__Pb__Verdict *verdict = message;
    nnt_verdict_info *out = info;
    out->promoted = verdict->promoted;
    out->reason = nnt_text_or_empty(verdict->reason);
    return nnt_result_part(region, &trial, verdict->result ? verdict->result : &none,
                           &out->result) &&
           nnt_result_part(region, &trial, verdict->previous ? verdict->previous : &none,
                           &out->previous);
}

const nnt_result_type nnt_verdict_result = {sizeof(nnt_verdict_info), fill_verdict, NNT_REPLY_NONE};

/* Leaves the epochs alone, and reuses the score, so that a long watch does not grow. */
static bool fill_run(nnt_region *region, const void *message, void *info)
{
    static const Nnt__Pb__Progress no_progress = NNT__PB__PROGRESS__INIT;
    const Nnt__Pb__Run *run = message;
    const Nnt__Pb__Progress *progress = run->progress ? run->progress : &no_progress;
    nnt_run_info *out = info;
    *out = (nnt_run_info){
        .id = run->id,
        .model = nnt_text_or_empty(run->model),
        .data = nnt_text_or_empty(run->data),
        .state = (nnt_run_state)run->state,
        .reason = nnt_text_or_empty(run->reason),
        .recovery = nnt_text_or_empty(run->recovery),
        .seed = run->seed,
        .threads = run->threads,
        .checkpoint = run->checkpoint,
        .created_unix_ms = run->created_unix_ms,
        .ended_unix_ms = run->ended_unix_ms,
        .steps = progress->steps,
        .total_steps = progress->total_steps,
        .epoch = progress->epoch,
        .total_epochs = progress->total_epochs,
        .train = out->train,
        .step_ms = progress->step_ms,
        .samples_per_second = progress->samples_per_second,
        .seconds_left = progress->seconds_left,
        .peak_rss_bytes = progress->peak_rss_bytes,
        .n_epochs = out->n_epochs,
        .epochs = out->epochs,
        .best_checkpoint = run->best_checkpoint,
        .keep_best = run->keep_best,
        .best_epoch = run->best_epoch,
        .stopped_early = run->stopped_early,
        .save_path = nnt_text_or_empty(run->save_path),
        .save_best_path = nnt_text_or_empty(run->save_best_path),
        .budget_bytes = run->budget_bytes,
        .swap_read_bytes = progress->swap_read_bytes,
        .swap_written_bytes = progress->swap_written_bytes,
        .stalled_seconds = progress->stalled_seconds,
        .background = run->background,
        .limit_reached = (nnt_run_limit)run->limit_reached,
        .trained_seconds = run->trained_seconds,
        .written_bytes = run->written_bytes,
    };
    if (!nnt_result_part(region, &nnt_verdict_result, run->verdict, &out->verdict) ||
        !nnt_result_part(region, &nnt_run_summary_result, run->summary, &out->summary) ||
        !nnt_result_part(region, &nnt_profile_result, run->profile, &out->profile))
        return false;
    if (out->train && progress->train)
        return nnt_score_result.fill(region, progress->train, out->train);
    return nnt_result_part(region, &nnt_score_result, progress->train, &out->train);
}

const nnt_result_type nnt_run_result = {sizeof(nnt_run_info), fill_run, NNT_REPLY(RUN)};

static bool fill_epoch(nnt_region *region, const void *message, void *info)
{
    const Nnt__Pb__Epoch *epoch = message;
    nnt_epoch_info *out = info;
    *out = (nnt_epoch_info){
        .epoch = epoch->epoch,
        .seconds = epoch->seconds,
        .learning_rate = epoch->learning_rate,
        .steps = epoch->steps,
        .peak_rss_bytes = epoch->peak_rss_bytes,
    };
    return nnt_result_part(region, &nnt_score_result, epoch->train, &out->train) &&
           nnt_result_part(region, &nnt_score_result, epoch->valid, &out->valid) &&
           nnt_result_part(region, &nnt_score_result, epoch->test, &out->test);
}

static int compare_epoch(const void *number, const void *item)
{
    uint64_t wanted = *(const uint64_t *)number;
    uint64_t found = (*(nnt_epoch_info *const *)item)->epoch;
    return (wanted > found) - (wanted < found);
}

/* The array's capacity is the next power of two. */
static nnt_epoch_info **append_epoch(nnt_run_info *run)
{
    size_t count = run->n_epochs;
    if ((count & (count - 1)) == 0) {
        nnt_epoch_info **grown =
            nnt_region_alloc(nnt_result_region(run), count ? 2 * count : 1, sizeof *grown);
        if (!grown)
            return NULL;
        for (size_t i = 0; i < count; i++)
            grown[i] = run->epochs[i];
        run->epochs = grown;
    }
    return &run->epochs[run->n_epochs++];
}

/* An epoch that comes again, after a restart, replaces the earlier one. */
static bool merge_epoch(nnt_run_info *run, const Nnt__Pb__Epoch *epoch)
{
    static const nnt_result_type type = {sizeof(nnt_epoch_info), fill_epoch, NNT_REPLY_NONE};
    nnt_epoch_info **slot = NULL;
    if (run->n_epochs > 0)
        slot = bsearch(&epoch->epoch, run->epochs, run->n_epochs, sizeof *slot, compare_epoch);
    /* One that was thinned out the first time stays out, which keeps the order. */
    if (!slot && run->n_epochs > 0 && epoch->epoch < run->epochs[run->n_epochs - 1]->epoch)
        return true;
    if (!slot)
        slot = append_epoch(run);
    return slot && nnt_result_part(nnt_result_region(run), &type, epoch, slot);
}

int nnt_run_merge_reply(void *context, Nnt__Pb__Reply **reply, nnt_error *err)
{
    nnt_run_info *run = context;
    const Nnt__Pb__Run *update = (*reply)->run;
    nnt_result_keep_reply(run, NNT_MOVE(*reply));
    bool merged = fill_run(nnt_result_region(run), update, run);
    for (size_t i = 0; merged && i < update->n_epochs; i++)
        merged = merge_epoch(run, update->epochs[i]);
    return merged ? 0 : nnt_fail_memory(err);
}

int nnt_run_show(nnt_client *client, uint64_t id, nnt_run_info **run, nnt_error *err)
{
    NNT_AUTO_RESULT nnt_run_info *info = nnt_result_new(sizeof *info);
    if (!info)
        return nnt_fail_memory(err);
    NNT_TRY(nnt_client_stream(client, NNT_REQUEST(RUN_SHOW, run_show, NNT_BODY_ID(id)),
                              NNT_REPLY(RUN), nnt_run_merge_reply, info, err));
    if (run)
        *run = NNT_MOVE(info);
    return 0;
}

int nnt_run_cancel(nnt_client *client, uint64_t id, nnt_run_info **run, nnt_error *err)
{
    return nnt_client_call(client, NNT_REQUEST(RUN_CANCEL, run_cancel, NNT_BODY_ID(id)),
                           &nnt_run_result, run, err);
}

int nnt_run_pause(nnt_client *client, uint64_t id, nnt_run_info **run, nnt_error *err)
{
    return nnt_client_call(client, NNT_REQUEST(RUN_PAUSE, run_pause, NNT_BODY_ID(id)),
                           &nnt_run_result, run, err);
}

int nnt_run_resume(nnt_client *client, uint64_t id, nnt_run_info **run, nnt_error *err)
{
    return nnt_client_call(client, NNT_REQUEST(RUN_RESUME, run_resume, NNT_BODY_ID(id)),
                           &nnt_run_result, run, err);
}

int nnt_run_set_budget(nnt_client *client, uint64_t id, uint64_t budget_bytes, nnt_run_info **run,
                       nnt_error *err)
{
    Nnt__Pb__RunBudget body = NNT__PB__RUN_BUDGET__INIT;
    NNT_PB_SET(&body, id, id);
    NNT_PB_SET(&body, budget_bytes, budget_bytes);
    return nnt_client_call(client, NNT_REQUEST(RUN_BUDGET, run_budget, &body), &nnt_run_result, run,
                           err);
}

static bool fill_list(nnt_region *region, const void *message, void *info)
{
    const Nnt__Pb__Runs *runs = message;
    nnt_run_list *list = info;
    list->count = runs->n_runs;
    return nnt_result_parts(region, &nnt_run_result, runs->runs, list->count, &list->items);
}

int nnt_list_runs(nnt_client *client, const char *model, nnt_run_list **runs, nnt_error *err)
{
    static const nnt_result_type type = {sizeof(nnt_run_list), fill_list, NNT_REPLY(RUNS)};
    Nnt__Pb__RunList body = NNT__PB__RUN_LIST__INIT;
    body.model = (char *)model;
    return nnt_client_call(client, NNT_REQUEST(RUN_LIST, run_list, &body), &type, runs, err);
}

/* Takes a run that has met a damaged checkpoint back to a good one. */
#include "daemon/run_steps.h"

/* Fails with -EINPROGRESS until the search is over. */
static int find_way_back(void *context, nnt_store *store, nnt_error *err)
{
    nnt_run *run = context;
    nnt_error note;
    int more = nnt_store_run_fall_back(store, run->user, run->id, &run->search, &note, err);
    NNT_TRY(more);
    if (more)
        return nnt_fail(err, -EINPROGRESS, "its checkpoints are being verified");
    NNT_RUN_LOG(NNT_LOG_WARNING, run, ": %s", note.message);
    return 0;
}

static void train_again(nnt_run *run)
{
    run->stage = NNT_STAGE_TRAIN;
    run->merit = (nnt_run_merit){0};
    nnt_run_leave(run);
}

static void search_on(nnt_run *run, nnt_task_done_fn *done)
{
    nnt_store_thread_submit_for(run->service->store, run->user, &run->task, find_way_back, done,
                                run);
}

static void search(nnt_run *run, nnt_task_done_fn *done)
{
    run->phase = NNT_RUN_LEAVING;
    run->search = (nnt_fallback_search){0};
    search_on(run, done);
}

static bool is_unfinished(const nnt_error *failure)
{
    return failure && failure->code == -EINPROGRESS;
}

/* If there is no way back, the damage that the runner met is the reason. */
static void on_searched(void *context, const nnt_error *failure)
{
    nnt_run *run = context;
    if (is_unfinished(failure))
        search_on(run, on_searched);
    else if (failure)
        nnt_run_end(run, run->cancelled ? NNT_STORED_RUN_CANCELLED : NNT_STORED_RUN_FAILED);
    else
        train_again(run);
}

void nnt_run_fall_back(nnt_run *run, const nnt_error *failure)
{
    run->reason = *failure;
    search(run, on_searched);
}

static void on_result_verified(void *context, const nnt_error *failure)
{
    nnt_run *run = context;
    if (is_unfinished(failure)) {
        search_on(run, on_result_verified);
        return;
    }
    if (failure && failure->code == -ENOENT) {
        nnt_run_end(run, NNT_STORED_RUN_DONE);
        return;
    }
    if (failure)
        run->reason = *failure;
    on_searched(run, failure);
}

/* A background run's result has been read to be scored. */
void nnt_run_finish(nnt_run *run)
{
    if (run->background || run->result_is_fresh)
        nnt_run_end(run, NNT_STORED_RUN_DONE);
    else
        search(run, on_result_verified);
}

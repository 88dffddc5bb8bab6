/* Takes a run that has met a damaged checkpoint back to a good one. */
#include "daemon/run_steps.h"

static int find_way_back(void *context, nnt_store *store, nnt_error *err)
{
    const nnt_run *run = context;
    nnt_error note;
    NNT_TRY(nnt_store_run_fall_back(store, run->user, run->id, &note, err));
    NNT_RUN_LOG(NNT_LOG_WARNING, run, ": %s", note.message);
    return 0;
}

static void train_again(nnt_run *run)
{
    run->stage = NNT_STAGE_TRAIN;
    run->merit = (nnt_run_merit){0};
    nnt_run_leave(run);
}

static void search(nnt_run *run, nnt_task_done_fn *done)
{
    run->phase = NNT_RUN_LEAVING;
    nnt_store_thread_submit_for(run->service->store, run->user, &run->task, find_way_back, done,
                                run);
}

/* If there is no way back, the damage that the runner met is the reason. */
static void on_searched(void *context, const nnt_error *failure)
{
    nnt_run *run = context;
    if (failure)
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

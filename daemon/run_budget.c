/* Gives a run another budget, which takes another runner. */
#include "daemon/allowance.h"
#include "daemon/bounds.h"
#include "daemon/run_steps.h"

int nnt_run_set_budget(nnt_run *run, uint64_t budget_bytes, nnt_error *err)
{
    if (run->phase == NNT_RUN_QUEUED)
        return nnt_fail(err, -EAGAIN, "run %" PRIu64 " has yet to start", run->id);
    NNT_TRY(nnt_run_check_training(run, "take a budget", err));
    if (run->cancelled)
        return nnt_fail(err, -EALREADY, "run %" PRIu64 " has ended", run->id);
    if (run->rebudget != NNT_REBUDGET_NONE)
        return nnt_fail(err, -EBUSY, "run %" PRIu64 " is already changing its budget", run->id);
    NNT_TRY(nnt_allowance_check_budget(budget_bytes, nnt_job_least_bytes(run->job), err));
    run->other_budget_bytes = budget_bytes;
    run->rebudget = NNT_REBUDGET_STOPPING;
    nnt_run_stop_job(run, NNT_SHUTDOWN_GRACE_MS);
    return 0;
}

void nnt_run_confirm_budget(nnt_run *run)
{
    if (run->rebudget != NNT_REBUDGET_TRYING)
        return;
    run->rebudget = NNT_REBUDGET_NONE;
    nnt_call_wake_all(&run->rebudgeters);
}

static void restart_with_other_budget(nnt_run *run, nnt_rebudget_phase next)
{
    uint64_t budget_bytes = run->other_budget_bytes;
    run->other_budget_bytes = run->budget_bytes;
    run->budget_bytes = budget_bytes;
    run->rebudget = next;
    nnt_run_restart_job(run);
}

bool nnt_run_switch_budget(nnt_run *run, bool was_stopped, const nnt_error *failure)
{
    if (run->rebudget == NNT_REBUDGET_STOPPING && was_stopped) {
        restart_with_other_budget(run, NNT_REBUDGET_TRYING);
        return true;
    }
    if (run->rebudget != NNT_REBUDGET_TRYING || !failure)
        return false;
    nnt_call_fail_all(&run->rebudgeters, failure);
    restart_with_other_budget(run, NNT_REBUDGET_NONE);
    return true;
}

void nnt_run_drop_new_budget(nnt_run *run, const nnt_error *why)
{
    if (run->rebudget == NNT_REBUDGET_TRYING)
        run->budget_bytes = run->other_budget_bytes;
    run->rebudget = NNT_REBUDGET_NONE;
    nnt_call_fail_all(&run->rebudgeters, why);
}

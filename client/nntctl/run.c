/* The commands that show, follow and steer one run. */
#include <inttypes.h>
#include <strings.h>

#include "base/parse.h"
#include "client/nntctl/curves.h"
#include "client/nntctl/profile.h"
#include "client/nntctl/results.h"
#include "client/nntctl/run_report.h"
#include "client/nntctl/text.h"

static void say_run(const nnt_run_info *run)
{
    ctl_say_field("run", "%" PRIu64, run->id);
    ctl_say_field("state", "%s%s%s", nnt_run_state_string(run->state), *run->reason ? ": " : "",
                  run->reason);
    if (run->background)
        ctl_say_field("priority", "background");
    ctl_say_field("model", "%s", run->model);
    ctl_say_field("data", "%s", run->data);
    ctl_say_field("seed", "%" PRIu64, run->seed);
    ctl_say_field("threads", "%" PRIu32, run->threads);
    if (run->budget_bytes)
        ctl_say_field("budget", "%s", ctl_size(run->budget_bytes).text);
    ctl_say_field("started", "%s", ctl_date(run->created_unix_ms).text);
    if (run->ended_unix_ms)
        ctl_say_field("ended", "%s", ctl_date(run->ended_unix_ms).text);
    ctl_say_field("steps", "%" PRIu64 " of %" PRIu64, run->steps, run->total_steps);
    if (run->steps > 0) {
        ctl_say_field("speed", "%.2f ms a step, %.0f samples/s", run->step_ms,
                      run->samples_per_second);
        ctl_say_field("memory", "%s at its peak", ctl_size(run->peak_rss_bytes).text);
        ctl_say_swap(run);
        ctl_say_field("used", "%s of training, %s of writes",
                      ctl_duration(run->trained_seconds).text, ctl_size(run->written_bytes).text);
    }
    if (run->state == NNT_RUN_RUNNING && run->train) {
        ctl_say_field("this epoch", "%s", ctl_score(run->train).text);
        ctl_say_field("time left", "%s", ctl_duration(run->seconds_left).text);
    }
    if (run->checkpoint)
        ctl_say_field("checkpoint", "%" PRIu64, run->checkpoint);
    if (run->best_epoch)
        ctl_say_field("best", "%s", ctl_best_epoch(run).text);
    if (run->stopped_early)
        ctl_say_field("stopped", "early, as validation no longer improved");
    ctl_say_conclusion(run);
    if (*run->save_path)
        ctl_say_field("saves to", "%s", run->save_path);
    if (*run->save_best_path)
        ctl_say_field("best to", "%s", run->save_best_path);

    if (run->n_epochs > 0)
        ctl_say("%s", "");
    ctl_say_epochs(run, 0);
    ctl_say_test_score(run);
    ctl_say_loss_curves(run->epochs, run->n_epochs);
}

static int show_run(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_run_info) run = NULL;
    NNT_TRY(nnt_run_show(call->client, call->id, &run, err));
    if (call->json)
        return ctl_json_print(ctl_run_json(run), err);
    say_run(run);
    return ctl_say_profile(run->profile, err);
}

const ctl_command ctl_run_show = {
    .group = "run",
    .name = "show",
    .arguments = "ID",
    .min_arguments = 1,
    .max_arguments = 1,
    .id_argument = 1,
    .summary = "Show a run's state, its epochs so far and its loss curves",
    .run = show_run,
};

static const char follow_details[] =
    "If the run succeeds, writes the model's save_path and save_best_path.\n"
    "Exits with 1 if the run fails or is cancelled. Ctrl-C leaves the run going.";

static int watch_run(const ctl_call *call, nnt_error *err)
{
    return ctl_follow_run(call, call->id, CTL_SHOW_PROGRESS, err);
}

const ctl_command ctl_run_watch = {
    .group = "run",
    .name = "watch",
    .arguments = "ID",
    .min_arguments = 1,
    .max_arguments = 1,
    .id_argument = 1,
    .summary = "Show a run's progress until it ends",
    .details = follow_details,
    .run = watch_run,
};

static int wait_for_run(const ctl_call *call, nnt_error *err)
{
    return ctl_follow_run(call, call->id, CTL_SHOW_OUTCOME_ONLY, err);
}

const ctl_command ctl_run_wait = {
    .group = "run",
    .name = "wait",
    .arguments = "ID",
    .min_arguments = 1,
    .max_arguments = 1,
    .id_argument = 1,
    .summary = "Wait quietly until a run ends",
    .details = follow_details,
    .run = wait_for_run,
};

static int cancel_run(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_run_info) run = NULL;
    NNT_TRY(nnt_run_cancel(call->client, call->id, &run, err));
    if (call->json)
        return ctl_json_print(ctl_listed_run_json(run), err);
    ctl_say("run %" PRIu64 " has ended as %s, after %s", run->id, nnt_run_state_string(run->state),
            ctl_count(run->steps, "step").text);
    return 0;
}

const ctl_command ctl_run_cancel = {
    .group = "run",
    .name = "cancel",
    .arguments = "ID",
    .min_arguments = 1,
    .max_arguments = 1,
    .id_argument = 1,
    .summary = "Stop a run, leaving the model's weights as they were",
    .run = cancel_run,
};

static int say_standing(const ctl_call *call, const nnt_run_info *run, nnt_error *err)
{
    if (call->json)
        return ctl_json_print(ctl_listed_run_json(run), err);
    ctl_say("run %" PRIu64 " is %s at step %" PRIu64 "%s%s", run->id,
            nnt_run_state_string(run->state), run->steps, *run->reason ? ": " : "", run->reason);
    return 0;
}

static int pause_run(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_run_info) run = NULL;
    NNT_TRY(nnt_run_pause(call->client, call->id, &run, err));
    return say_standing(call, run, err);
}

const ctl_command ctl_run_pause = {
    .group = "run",
    .name = "pause",
    .arguments = "ID",
    .min_arguments = 1,
    .max_arguments = 1,
    .id_argument = 1,
    .summary = "Save a run and free its memory, until it is resumed",
    .run = pause_run,
};

static int resume_run(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_run_info) run = NULL;
    NNT_TRY(nnt_run_resume(call->client, call->id, &run, err));
    return say_standing(call, run, err);
}

const ctl_command ctl_run_resume = {
    .group = "run",
    .name = "resume",
    .arguments = "ID",
    .min_arguments = 1,
    .max_arguments = 1,
    .id_argument = 1,
    .summary = "Let a paused run go on",
    .run = resume_run,
};

static int read_budget(const ctl_call *call, uint64_t *budget_bytes, nnt_error *err)
{
    const char *size = call->arguments[1];
    *budget_bytes = 0;
    if (strcasecmp(size, "none") != 0 && !nnt_parse_size(size, budget_bytes))
        return nnt_fail(err, -EINVAL, "SIZE is " NNT_SIZE_EXPECTED ", or none, not \"%s\"", size);
    return 0;
}

static int check_budget(const ctl_call *call, nnt_error *err)
{
    uint64_t budget_bytes;
    return read_budget(call, &budget_bytes, err);
}

static int set_budget(const ctl_call *call, nnt_error *err)
{
    uint64_t budget_bytes;
    NNT_TRY(read_budget(call, &budget_bytes, err));
    NNT_AUTO(nnt_run_info) run = NULL;
    NNT_TRY(nnt_run_set_budget(call->client, call->id, budget_bytes, &run, err));
    if (call->json)
        return ctl_json_print(ctl_listed_run_json(run), err);
    ctl_say("run %" PRIu64 " goes on from step %" PRIu64 " with %s%s", run->id, run->steps,
            budget_bytes ? "a budget of " : "no budget",
            budget_bytes ? ctl_size(budget_bytes).text : "");
    return 0;
}

const ctl_command ctl_run_budget = {
    .group = "run",
    .name = "budget",
    .arguments = "ID SIZE",
    .min_arguments = 2,
    .max_arguments = 2,
    .id_argument = 1,
    .summary = "Give a run another memory budget",
    .details =
        "SIZE is such as 64M or 1.5G, or none. The run saves a checkpoint, and goes on from\n"
        "the same step. If SIZE is too small, the run goes on as before.",
    .check = check_budget,
    .run = set_budget,
};

/* Describes runs, finished or under way. */
#include "client/nntctl/run_report.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/log.h"
#include "client/nntctl/profile.h"
#include "client/nntctl/results.h"
#include "client/nntctl/terminal.h"

static json_t *with_score(json_t *object, const char *key, const nnt_score *score)
{
    return score ? ctl_json_with(object, key, ctl_json_score(score)) : object;
}

static json_t *epoch_json(const void *item)
{
    const nnt_epoch_info *epoch = item;
    json_t *json =
        CTL_JSON({"epoch", ctl_json_whole(epoch->epoch)}, {"steps", ctl_json_whole(epoch->steps)},
                 {"seconds", ctl_json_real(epoch->seconds)},
                 {"learning_rate", ctl_json_real(epoch->learning_rate)},
                 {"peak_rss_bytes", ctl_json_whole(epoch->peak_rss_bytes)});
    json = with_score(json, "train", epoch->train);
    json = with_score(json, "valid", epoch->valid);
    return with_score(json, "test", epoch->test);
}

static json_t *trial_json(const nnt_trial *trial)
{
    json_t *json = CTL_JSON({"checkpoint", ctl_json_whole(trial->checkpoint)});
    json = with_score(json, "valid", trial->valid);
    return with_score(json, "guard", trial->guard);
}

json_t *ctl_verdict_json(const nnt_verdict_info *verdict)
{
    if (!verdict)
        return json_null();
    return CTL_JSON(
        {"promoted", json_boolean(verdict->promoted)}, {"reason", ctl_json_text(verdict->reason)},
        {"result", trial_json(verdict->result)}, {"previous", trial_json(verdict->previous)});
}

static const char *limit_name(nnt_run_limit limit)
{
    if (limit == NNT_LIMIT_TIME)
        return "time";
    return limit == NNT_LIMIT_WRITES ? "write" : "";
}

json_t *ctl_listed_run_json(const void *item)
{
    const nnt_run_info *run = item;
    json_t *json = CTL_JSON(
        {"run", ctl_json_whole(run->id)}, {"model", ctl_json_text(run->model)},
        {"data", ctl_json_text(run->data)},
        {"state", json_string(nnt_run_state_string(run->state))},
        {"reason", ctl_json_text_or_null(run->reason)}, {"seed", ctl_json_whole(run->seed)},
        {"recovery", ctl_json_text_or_null(run->recovery)},
        {"threads", ctl_json_whole(run->threads)},
        {"checkpoint", ctl_json_whole_or_null(run->checkpoint)},
        {"best_checkpoint", ctl_json_whole_or_null(run->best_checkpoint)},
        {"best_epoch", ctl_json_whole_or_null(run->best_epoch)},
        {"stopped_early", json_boolean(run->stopped_early)},
        {"created_unix_ms", json_integer(run->created_unix_ms)},
        {"ended_unix_ms", ctl_json_whole_or_null((uint64_t)run->ended_unix_ms)},
        {"steps", ctl_json_whole(run->steps)}, {"total_steps", ctl_json_whole(run->total_steps)},
        {"epoch", ctl_json_whole(run->epoch)}, {"total_epochs", ctl_json_whole(run->total_epochs)},
        {"step_ms", ctl_json_real(run->step_ms)},
        {"samples_per_second", ctl_json_real(run->samples_per_second)},
        {"seconds_left", ctl_json_real(run->seconds_left)},
        {"peak_rss_bytes", ctl_json_whole(run->peak_rss_bytes)},
        {"budget_bytes", ctl_json_whole_or_null(run->budget_bytes)},
        {"swap_read_bytes", ctl_json_whole(run->swap_read_bytes)},
        {"swap_written_bytes", ctl_json_whole(run->swap_written_bytes)},
        {"stalled_seconds", ctl_json_real(run->stalled_seconds)},
        {"background", json_boolean(run->background)}, {"verdict", ctl_verdict_json(run->verdict)},
        {"limit_reached", ctl_json_text_or_null(limit_name(run->limit_reached))},
        {"trained_seconds", ctl_json_real(run->trained_seconds)},
        {"written_bytes", ctl_json_whole(run->written_bytes)});
    return with_score(json, "train", run->train);
}

json_t *ctl_run_json(const nnt_run_info *run)
{
    json_t *details = CTL_JSON({"save_path", ctl_json_text_or_null(run->save_path)},
                               {"save_best_path", ctl_json_text_or_null(run->save_best_path)},
                               {"epochs", ctl_json_list(run->epochs, run->n_epochs, epoch_json)},
                               {"profile", ctl_profile_json(run->profile)});
    return ctl_json_merge(ctl_listed_run_json(run), details);
}

static ctl_phrase epoch_title(const nnt_run_info *run, uint64_t epoch)
{
    return ctl_phrase_of("epoch %" PRIu64 "/%" PRIu64, epoch, run->total_epochs);
}

void ctl_say_epochs(const nnt_run_info *run, size_t first)
{
    for (size_t i = first; i < run->n_epochs; i++) {
        const nnt_epoch_info *epoch = run->epochs[i];
        ctl_phrase line = epoch_title(run, epoch->epoch);
        if (epoch->train)
            ctl_phrase_add(&line, "  %s", ctl_score(epoch->train).text);
        if (epoch->valid)
            ctl_phrase_add(&line, "  valid %s", ctl_score(epoch->valid).text);
        ctl_say("%s  %s", line.text, ctl_duration(epoch->seconds).text);
    }
}

void ctl_say_test_score(const nnt_run_info *run)
{
    const nnt_score *score = run->n_epochs ? run->epochs[run->n_epochs - 1]->test : NULL;
    if (score)
        ctl_say("test %s  on %s", ctl_score(score).text, ctl_count(score->samples, "sample").text);
}

ctl_phrase ctl_best_epoch(const nnt_run_info *run)
{
    ctl_phrase phrase = ctl_phrase_of("epoch %" PRIu64, run->best_epoch);
    if (run->best_checkpoint)
        ctl_phrase_add(&phrase, ", checkpoint %" PRIu64, run->best_checkpoint);
    return phrase;
}

void ctl_say_swap(const nnt_run_info *run)
{
    if (run->swap_written_bytes || run->swap_read_bytes)
        ctl_say_field("swap", "%s written, %s read, %s stalled",
                      ctl_size(run->swap_written_bytes).text, ctl_size(run->swap_read_bytes).text,
                      ctl_duration(run->stalled_seconds).text);
}

static void say_trial(const char *label, const nnt_trial *trial)
{
    ctl_phrase line = ctl_phrase_of("checkpoint %" PRIu64, trial->checkpoint);
    if (trial->valid)
        ctl_phrase_add(&line, "  valid %s", ctl_score(trial->valid).text);
    if (trial->guard)
        ctl_phrase_add(&line, "  guard %s", ctl_score(trial->guard).text);
    ctl_say_field(label, "%s", line.text);
}

void ctl_say_verdict(const nnt_verdict_info *verdict)
{
    if (!verdict)
        return;
    ctl_say_field("verdict", "%s: %s", verdict->promoted ? "promoted" : "not promoted",
                  verdict->reason);
    say_trial("result", verdict->result);
    say_trial("previous", verdict->previous);
}

void ctl_say_conclusion(const nnt_run_info *run)
{
    if (*run->recovery)
        ctl_say_field("recovered", "%s", run->recovery);
    if (run->limit_reached)
        ctl_say_field("stopped", "at its %s limit", limit_name(run->limit_reached));
    ctl_say_verdict(run->verdict);
    if (run->verdict && run->verdict->promoted)
        ctl_say_field("to undo", "nntctl checkpoint restore %s %" PRIu64, run->model,
                      run->verdict->previous->checkpoint);
}

void ctl_note_unwritten_files(const nnt_run_info *run)
{
    const char *paths[] = {run->save_path, run->save_best_path};
    for (size_t i = 0; i < NNT_COUNT(paths); i++) {
        if (*paths[i])
            nnt_log(NNT_LOG_INFO, "%s is written only by \"nntctl run wait %" PRIu64 "\" or watch",
                    paths[i], run->id);
    }
}

static int write_files(const ctl_call *call, const nnt_run_info *run, nnt_error *err)
{
    if (!*run->save_path && !*run->save_best_path)
        return 0;
    NNT_TRY(nnt_run_write_files(call->client, run->id, err));
    if (!call->json && *run->save_path)
        ctl_say("wrote the last weights to %s", run->save_path);
    if (!call->json && *run->save_best_path)
        ctl_say("wrote the best weights to %s", run->save_best_path);
    return 0;
}

static ctl_phrase how_to_go_on(uint64_t id)
{
    return ctl_phrase_of("follow it with \"nntctl run watch %" PRIu64
                         "\", or stop it with \"nntctl run cancel %" PRIu64 "\"",
                         id, id);
}

static void say_success(const nnt_run_info *run)
{
    if (run->stopped_early)
        ctl_say("stopped early, as validation no longer improved");
    if (run->best_epoch)
        ctl_say("best on validation: %s", ctl_best_epoch(run).text);
    ctl_say_test_score(run);
    ctl_say_swap(run);
    ctl_say_conclusion(run);
    ctl_phrase memory = ctl_phrase_of("%s of memory", ctl_size(run->peak_rss_bytes).text);
    if (run->budget_bytes)
        ctl_phrase_add(&memory, " (budget %s)", ctl_size(run->budget_bytes).text);
    ctl_say("run %" PRIu64 " is done: %s in %s, %.0f samples/s, %s", run->id,
            ctl_count(run->steps, "step").text,
            ctl_duration((double)(run->ended_unix_ms - run->created_unix_ms) / 1000).text,
            run->samples_per_second, memory.text);
}

int ctl_report_outcome(const ctl_call *call, const nnt_run_info *run, nnt_error *err)
{
    if (call->json)
        NNT_TRY(ctl_json_print(ctl_run_json(run), err));
    if (run->state == NNT_RUN_FAILED)
        return nnt_fail(err, -EIO, "run %" PRIu64 " failed: %s", run->id, run->reason);
    if (run->state == NNT_RUN_CANCELLED)
        return nnt_fail(err, -ECANCELED, "run %" PRIu64 " was cancelled after %s", run->id,
                        ctl_count(run->steps, "step").text);
    if (call->json)
        return 0;

    if (run->state == NNT_RUN_DONE)
        say_success(run);
    else
        ctl_say("run %" PRIu64 " is %s; %s", run->id, nnt_run_state_string(run->state),
                how_to_go_on(run->id).text);
    return ctl_say_profile(run->profile, err);
}

static void draw_progress(const nnt_run_info *run)
{
    double fraction = run->total_steps ? (double)run->steps / (double)run->total_steps : 0;
    if (run->state != NNT_RUN_RUNNING) {
        ctl_phrase reason = ctl_phrase_of("%s", run->reason);
        ctl_progress_draw(nnt_run_state_string(run->state), fraction, &reason, 1);
        return;
    }
    if (run->epoch == 0) {
        ctl_progress_draw("starting", fraction, NULL, 0);
        return;
    }

    /* Fixed widths keep the bar still as the figures change. */
    ctl_phrase details[4];
    size_t count = 0;
    if (run->train)
        details[count++] = ctl_phrase_of("loss %-6.3g", run->train->loss);
    if (run->train && !isnan(run->train->accuracy))
        details[count++] = ctl_phrase_of("acc %4.1f%%", 100 * run->train->accuracy);
    if (run->samples_per_second > 0) {
        details[count++] = ctl_phrase_of("%5.0f samples/s", run->samples_per_second);
        details[count++] = ctl_phrase_of("%4s left", ctl_duration(run->seconds_left).text);
    }
    ctl_progress_draw(epoch_title(run, run->epoch).text, fraction, details, count);
}

typedef struct {
    bool shows_bar;
    bool says_epochs;
    size_t epochs_said;
} follower;

static int show_change(void *context, const nnt_run_info *run)
{
    follower *self = context;
    if (self->says_epochs && run->n_epochs > self->epochs_said) {
        ctl_progress_erase();
        ctl_say_epochs(run, self->epochs_said);
        fflush(stdout);
        self->epochs_said = run->n_epochs;
    }
    if (self->shows_bar)
        draw_progress(run);
    return ctl_interrupt_came();
}

int ctl_follow_run(const ctl_call *call, uint64_t id, ctl_follow_style style, nnt_error *err)
{
    follower self = {
        .shows_bar = style == CTL_SHOW_PROGRESS,
        .says_epochs = style == CTL_SHOW_PROGRESS && !call->json,
    };
    NNT_AUTO(nnt_run_info) run = NULL;
    ctl_interrupt_catch();
    int rc = nnt_run_watch(call->client, id, show_change, &self, &run, err);
    ctl_progress_erase();

    if (rc < 0 && ctl_interrupt_came())
        return nnt_fail(err, -EINTR, "run %" PRIu64 " goes on; %s", id, how_to_go_on(id).text);
    if (rc == -ECONNRESET || rc == -ECONNREFUSED)
        return nnt_fail_within(err, rc, "run %" PRIu64 " will resume with its daemon", id);
    NNT_TRY(rc);
    NNT_TRY(ctl_report_outcome(call, run, err));
    return write_files(call, run, err);
}

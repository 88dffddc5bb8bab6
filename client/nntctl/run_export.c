/* The command that hands a run's figures to other tools. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "client/nntctl/arguments.h"
#include "client/nntctl/json.h"
#include "client/nntctl/results.h"
#include "client/nntctl/terminal.h"

NNT_DEFINE_AUTO(nnt_events_info, nnt_free)

static const ctl_option option_tensorboard = {
    .name = "tensorboard",
    .type = CTL_TEXT,
    .value_name = "DIR",
    .help = "Write curves, histograms and the model's graph for TensorBoard",
};

static const ctl_option option_follow = {
    .name = "follow",
    .type = CTL_FLAG,
    .help = "Go on writing to DIR until the run ends",
};

static const ctl_option option_no_histograms = {
    .name = "no-histograms",
    .type = CTL_FLAG,
    .help = "Leave the weights' histograms out of DIR",
};

static const ctl_option option_csv = {
    .name = "csv",
    .type = CTL_FLAG,
    .help = "Write a row for each epoch to FILE, or to standard output",
};

/* NULL if there is none. */
static const char *csv_file(const ctl_call *call)
{
    return call->n_arguments > 1 && strcmp(call->arguments[1], "-") != 0 ? call->arguments[1]
                                                                         : NULL;
}

static bool prints_csv(const ctl_call *call)
{
    return ctl_given(call, &option_csv) && !csv_file(call);
}

static int check_export(const ctl_call *call, nnt_error *err)
{
    bool has_folder = ctl_given(call, &option_tensorboard);
    bool wants_csv = ctl_given(call, &option_csv);
    if (!has_folder && !wants_csv)
        return nnt_fail(err, -EINVAL, "say what to write: --tensorboard DIR or --csv [FILE]");
    if (!wants_csv && call->n_arguments > 1)
        return nnt_fail(err, -EINVAL, "FILE goes only with --csv");
    if (!has_folder && (ctl_given(call, &option_follow) || ctl_given(call, &option_no_histograms)))
        return nnt_fail(err, -EINVAL, "--follow and --no-histograms go only with --tensorboard");
    if (call->json && prints_csv(call))
        return nnt_fail(err, -EINVAL, "with --json, --csv needs a FILE");
    return 0;
}

static int show_progress(void *context, const nnt_run_info *run)
{
    (void)context;
    ctl_phrase steps = ctl_phrase_of("%" PRIu64 "/%" PRIu64, run->steps, run->total_steps);
    double fraction = run->total_steps ? (double)run->steps / (double)run->total_steps : 0;
    ctl_progress_draw("following", fraction, &steps, 1);
    return ctl_interrupt_came();
}

static int export_events(const ctl_call *call, const char *folder, nnt_events_info **events,
                         nnt_error *err)
{
    bool follows = ctl_given(call, &option_follow);
    const char *options[] = {
        follows ? "follow=true" : "follow=false",
        ctl_given(call, &option_no_histograms) ? "histograms=false" : "histograms=true",
        NULL,
    };
    if (follows)
        ctl_interrupt_catch();
    int rc = nnt_run_export_tensorboard(call->client, call->id, folder, options, show_progress,
                                        NULL, events, err);
    ctl_progress_erase();
    if (rc < 0 && ctl_interrupt_came())
        return nnt_fail(err, -EINTR, "run %" PRIu64 " goes on; export it again to add the rest",
                        call->id);
    return rc;
}

static int say_written(const ctl_call *call, const nnt_events_info *events, nnt_error *err)
{
    const char *file = csv_file(call);
    if (call->json) {
        json_t *json = CTL_JSON({"run", ctl_json_whole(call->id)});
        if (file)
            json = ctl_json_with(json, "csv", ctl_json_text(file));
        if (events)
            json = ctl_json_with(json, "tensorboard",
                                 CTL_JSON({"file", ctl_json_text(events->file)},
                                          {"epochs", ctl_json_whole(events->epochs)},
                                          {"checkpoints", ctl_json_whole(events->checkpoints)}));
        return ctl_json_print(json, err);
    }
    if (events)
        ctl_say("added %s and the histograms of %s to %s", ctl_count(events->epochs, "epoch").text,
                ctl_count(events->checkpoints, "checkpoint").text, events->file);
    if (file)
        ctl_say("exported run %" PRIu64 " to %s", call->id, file);
    return 0;
}

static int export_run(const ctl_call *call, nnt_error *err)
{
    const char *folder = ctl_given(call, &option_tensorboard);
    NNT_AUTO(nnt_events_info) events = NULL;
    if (folder)
        NNT_TRY(export_events(call, folder, &events, err));
    if (prints_csv(call))
        return nnt_run_write_csv(call->client, call->id, STDOUT_FILENO, err);
    if (csv_file(call))
        NNT_TRY(nnt_run_export_csv(call->client, call->id, csv_file(call), err));
    return say_written(call, events, err);
}

const ctl_command ctl_run_export = {
    .group = "run",
    .name = "export",
    .arguments = "ID [FILE]",
    .min_arguments = 1,
    .max_arguments = 2,
    .id_argument = 1,
    .summary = "Write a run's figures for TensorBoard, or as CSV",
    .details = "Exporting to the same DIR again adds only what is new. To look at it, run\n"
               "tensorboard --logdir DIR. Ctrl-C leaves the run going.",
    .options = CTL_OPTIONS(&option_tensorboard, &option_follow, &option_no_histograms, &option_csv),
    .check = check_export,
    .run = export_run,
};

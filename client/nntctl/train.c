/* The commands that put a dataset through a model: train and eval. */
#include "client/nntctl/train.h"

#include <math.h>

#include "client/nntctl/arguments.h"
#include "client/nntctl/classes.h"
#include "client/nntctl/json.h"
#include "client/nntctl/reading.h"
#include "client/nntctl/results.h"
#include "client/nntctl/run_report.h"
#include "client/nntctl/terminal.h"

#define DATA_DETAILS                                                                               \
    "D is a dataset's name, a file or folder (sent for this command only), or random:N.\n"         \
    "For several inputs or labels, give files with commas between them.\n"

const ctl_option ctl_option_data = {
    .name = "data",
    .type = CTL_TEXT,
    .value_name = "D",
    .help = "the samples",
    .key = "data",
};

const ctl_option ctl_option_valid = {
    .name = "valid",
    .type = CTL_TEXT,
    .value_name = "D",
    .help = "samples to score after each epoch",
    .key = "valid",
};

static const ctl_option option_valid_labels = {
    .name = "valid-labels",
    .type = CTL_TEXT,
    .value_name = "FILE",
    .help = "as --labels, for --valid",
    .key = "valid_labels",
};

static const ctl_option option_valid_split = {
    .name = "valid-split",
    .type = CTL_DECIMAL,
    .value_name = "SHARE",
    .help = "validate on this share of each class, chosen by the seed",
    .key = "valid_split",
};

static const ctl_option option_test = {
    .name = "test",
    .type = CTL_TEXT,
    .value_name = "D",
    .help = "samples to score once, at the end",
    .key = "test",
};

static const ctl_option option_test_labels = {
    .name = "test-labels",
    .type = CTL_TEXT,
    .value_name = "FILE",
    .help = "as --labels, for --test",
    .key = "test_labels",
};

const ctl_option ctl_option_epochs = {
    .name = "epochs",
    .type = CTL_COUNT,
    .value_name = "N",
    .help = "passes over the data (the model's)",
    .key = "epochs",
};

const ctl_option ctl_option_steps = {
    .name = "steps",
    .type = CTL_COUNT,
    .value_name = "N",
    .help = "run exactly N steps, in as many epochs as that takes",
    .key = "steps",
};

const ctl_option ctl_option_checkpoint_every = {
    .name = "checkpoint-every",
    .type = CTL_COUNT,
    .value_name = "STEPS",
    .help = "save a checkpoint this often",
    .key = "checkpoint_every",
};

const ctl_option ctl_option_holdout = {
    .name = "holdout",
    .type = CTL_DECIMAL,
    .value_name = "SHARE",
    .help = "validate on this share of the data (0.2 in the background)",
    .key = "holdout",
};

const ctl_option ctl_option_guard = {
    .name = "guard",
    .type = CTL_TEXT,
    .value_name = "D",
    .help = "samples on which a background result must be no worse",
    .key = "guard",
};

static const ctl_option option_guard_labels = {
    .name = "guard-labels",
    .type = CTL_TEXT,
    .value_name = "FILE",
    .help = "as --labels, for --guard",
    .key = "guard_labels",
};

const ctl_option ctl_option_time_limit = {
    .name = "time-limit",
    .type = CTL_COUNT,
    .value_name = "SECONDS",
    .help = "end after training for this long",
    .key = "time_limit",
};

const ctl_option ctl_option_write_limit = {
    .name = "write-limit",
    .type = CTL_SIZE,
    .value_name = "SIZE",
    .help = "end before swap and checkpoints write more than this",
    .key = "write_limit",
};

static const ctl_option option_background = {
    .name = "background",
    .help = "train on spare time, and keep the result only if it is better",
    .key = "background",
};

static const ctl_option option_profile = {
    .name = "profile",
    .help = "show the time, arithmetic and bytes of each op and layer",
    .key = "profile",
};

static const ctl_option option_detach = {
    .name = "detach",
    .help = "print the run's id and return at once",
};

static int check_training(const ctl_call *call, nnt_error *err)
{
    if (ctl_given(call, &ctl_option_epochs) && ctl_given(call, &ctl_option_steps))
        return nnt_fail(err, -EINVAL, "give either --epochs or --steps, not both");
    if (ctl_given(call, &option_valid_split) &&
        (ctl_given(call, &ctl_option_valid) || ctl_given(call, &ctl_option_holdout)))
        return nnt_fail(err, -EINVAL, "give only one of --valid, --valid-split and --holdout");
    return 0;
}

static int train(const ctl_call *call, nnt_error *err)
{
    /* From before the run exists, so that Ctrl-C never leaves one going without saying so. */
    ctl_interrupt_catch();
    uint64_t id;
    NNT_TRY(nnt_train(call->client, call->arguments[0], call->options, &id, err));
    if (!ctl_given(call, &option_detach))
        return ctl_follow_run(call, id, CTL_SHOW_PROGRESS, err);

    NNT_AUTO(nnt_run_info) run = NULL;
    NNT_TRY(nnt_run_show(call->client, id, &run, err));
    NNT_TRY(ctl_report_outcome(call, run, err));
    ctl_note_unwritten_files(run);
    return 0;
}

const ctl_command ctl_train = {
    .name = "train",
    .arguments = "MODEL",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Train a model, starting from its current weights",
    .details = DATA_DETAILS "Without --data, the dataset sections of the model's INI file apply.\n"
                            "When the run succeeds, its weights become the model's current ones.\n"
                            "With --background they do so only if they win on validation.\n"
                            "Ctrl-C stops watching, and leaves the run going.",
    .options = CTL_OPTIONS(
        &ctl_option_data, &ctl_option_labels, &ctl_option_valid, &option_valid_labels,
        &option_valid_split, &option_test, &option_test_labels, &ctl_option_scale,
        CTL_READING_OPTIONS, CTL_STANDARDISING_OPTIONS, &ctl_option_epochs, &ctl_option_steps,
        &ctl_option_batch_size, &ctl_option_seed, &ctl_option_threads, &ctl_option_memory,
        &ctl_option_checkpoint_every, &ctl_option_holdout, &ctl_option_time_limit,
        &ctl_option_write_limit, &option_background, &ctl_option_guard, &option_guard_labels,
        &option_profile, &option_detach, &ctl_option_set),
    .check = check_training,
    .run = train,
};

static int evaluate(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_score) score = NULL;
    NNT_TRY(nnt_eval(call->client, call->arguments[0], call->options, &score, err));
    if (call->json)
        return ctl_json_print(ctl_json_with_class_report(ctl_json_score(score), score->classes),
                              err);
    ctl_say("%s  on %s", ctl_score(score).text, ctl_count(score->samples, "sample").text);
    if (isfinite(score->loss))
        ctl_say_class_report(score->classes);
    else
        ctl_say("the loss is not finite; \"nntctl trace\" shows what each op makes of a batch");
    return 0;
}

const ctl_command ctl_eval = {
    .name = "eval",
    .arguments = "MODEL",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Measure a model's loss and accuracy, in all and by class",
    .details = DATA_DETAILS
    "Without --data, it is the test set of the model's INI file, or else its valid set.",
    .options = CTL_OPTIONS(&ctl_option_data, &ctl_option_labels, &ctl_option_scale,
                           CTL_READING_OPTIONS, &ctl_option_batch_size, &ctl_option_seed,
                           &ctl_option_threads, &ctl_option_memory, &ctl_option_set),
    .run = evaluate,
};

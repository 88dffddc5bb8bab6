/* The table of commands, with the options that they share. */
#include "client/nntctl/command.h"

#include <string.h>

const ctl_command *const ctl_commands[] = {
    &ctl_model_add,
    &ctl_model_list,
    &ctl_model_show,
    &ctl_model_copy,
    &ctl_model_rm,
    &ctl_model_publish,
    &ctl_model_unpublish,
    &ctl_dataset_add,
    &ctl_dataset_append,
    &ctl_dataset_list,
    &ctl_dataset_show,
    &ctl_dataset_limit,
    &ctl_dataset_forget,
    &ctl_dataset_rm,
    &ctl_train,
    &ctl_eval,
    &ctl_infer,
    &ctl_plan,
    &ctl_trace,
    &ctl_run_list,
    &ctl_run_show,
    &ctl_run_watch,
    &ctl_run_wait,
    &ctl_run_pause,
    &ctl_run_resume,
    &ctl_run_cancel,
    &ctl_run_budget,
    &ctl_run_export,
    &ctl_checkpoint_list,
    &ctl_checkpoint_save,
    &ctl_checkpoint_restore,
    &ctl_checkpoint_rm,
    &ctl_tune_add,
    &ctl_tune_list,
    &ctl_tune_show,
    &ctl_tune_run,
    &ctl_tune_rollback,
    &ctl_tune_rm,
    &ctl_export,
    &ctl_layers,
    &ctl_status,
    &ctl_check,
    &ctl_backup,
    NULL,
};

const ctl_option ctl_option_socket = {
    .name = "socket",
    .type = CTL_TEXT,
    .value_name = "PATH",
    .help = "the daemon's socket (NNT_SOCKET, the user's, the system's)",
};

const ctl_option ctl_option_json = {
    .name = "json",
    .help = "print one JSON value",
};

const ctl_option ctl_option_help = {
    .name = "help",
    .letter = 'h',
    .help = "print this help",
};

const ctl_option ctl_option_version = {
    .name = "version",
    .help = "print the version",
};

const ctl_option *const ctl_global_options[] = {
    &ctl_option_socket, &ctl_option_json, &ctl_option_help, &ctl_option_version, NULL,
};

const ctl_option ctl_option_labels = {
    .name = "labels",
    .type = CTL_TEXT,
    .value_name = "FILE",
    .help = "a file of labels for an array, or a table's label column",
    .key = "labels",
};

const ctl_option ctl_option_scale = {
    .name = "scale",
    .type = CTL_DECIMAL,
    .value_name = "X",
    .help = "multiply a file's inputs by X (1/255 for bytes, else 1)",
    .key = "scale",
};

const ctl_option ctl_option_seed = {
    .name = "seed",
    .type = CTL_WHOLE_NUMBER,
    .value_name = "N",
    .help = "seed the random numbers",
    .key = "seed",
};

const ctl_option ctl_option_set = {
    .name = "set",
    .type = CTL_SETTING,
    .value_name = "[LAYER.]KEY=VALUE",
    .help = "override a key of the INI file; may be repeated",
};

const ctl_option ctl_option_batch_size = {
    .name = "batch-size",
    .type = CTL_COUNT,
    .value_name = "N",
    .help = "samples in each step (the model's)",
    .key = "batch_size",
};

const ctl_option ctl_option_threads = {
    .name = "threads",
    .type = CTL_COUNT,
    .value_name = "N",
    .help = "threads to compute with (the daemon's)",
    .key = "threads",
};

const ctl_option ctl_option_memory = {
    .name = "memory",
    .type = CTL_SIZE,
    .value_name = "SIZE",
    .help = "stay within this much memory, such as 64M or 1.5G",
    .key = "memory",
};

bool ctl_command_is_in(const ctl_command *command, const char *group)
{
    if (!command->group || !group)
        return command->group == group;
    return strcmp(command->group, group) == 0;
}

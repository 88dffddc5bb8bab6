/* What a command is, and what it is given to work with. */
#pragma once

#include <nnt/nnt.h>

#include "base/error.h"
#include "base/region.h"

typedef enum {
    CTL_FLAG, /* Takes no value, and sets its key to true. */
    CTL_TEXT,
    CTL_WHOLE_NUMBER,
    CTL_COUNT, /* A whole number from 1. */
    CTL_DECIMAL,
    CTL_SIZE,
    CTL_SETTING, /* KEY=VALUE, which goes to libnnt as it stands. */
} ctl_option_type;

typedef struct {
    const char *name;
    char letter; /* Of its short form, if it has one. */
    ctl_option_type type;
    const char *value_name;
    const char *help;
    const char *key; /* The libnnt option that it becomes, unless nntctl acts on it itself. */
} ctl_option;

typedef struct {
    const ctl_option *option;
    const char *value; /* Empty for a flag. */
} ctl_given_option;

typedef struct ctl_command ctl_command;

/* One command line, parsed. */
typedef struct {
    const char *group;          /* Such as "model", if the line names one. */
    const ctl_command *command; /* NULL if the line stops short of one. */
    const char **arguments;
    size_t n_arguments;
    uint64_t id; /* The value of the command's id argument. */
    ctl_given_option *given;
    size_t n_given;
    const char **options; /* For libnnt: "key=value" words, then NULL. */
    size_t n_options;
    bool json;
    nnt_client *client;
    nnt_region region; /* Owns all of the above but the client. */
} ctl_call;

struct ctl_command {
    const char *group; /* NULL for a command of one word. */
    const char *name;
    const char *arguments; /* As its help shows them. */
    size_t min_arguments;
    size_t max_arguments;
    size_t id_argument; /* Which of them, counted from 1, is an id; 0 for none. */
    const char *summary;
    const char *details;
    const ctl_option *const *options; /* Ends with NULL. */
    const char *implied;              /* A libnnt option that it always passes. */
    /* Optionally rejects a wrong combination of options, before any daemon is sought. */
    int (*check)(const ctl_call *call, nnt_error *err);
    int (*run)(const ctl_call *call, nnt_error *err);
};

#define CTL_OPTIONS(...) ((const ctl_option *const[]){__VA_ARGS__, NULL})

/* Every command, in the order of the help, then NULL. */
extern const ctl_command *const ctl_commands[];

extern const ctl_command ctl_model_add, ctl_model_list, ctl_model_show, ctl_model_copy,
    ctl_model_rm, ctl_model_publish, ctl_model_unpublish, ctl_export;
extern const ctl_command ctl_dataset_add, ctl_dataset_append, ctl_dataset_list, ctl_dataset_show,
    ctl_dataset_limit, ctl_dataset_forget, ctl_dataset_rm;
extern const ctl_command ctl_train, ctl_eval, ctl_trace, ctl_infer, ctl_plan, ctl_layers,
    ctl_status, ctl_check, ctl_backup;
extern const ctl_command ctl_run_list, ctl_run_show, ctl_run_watch, ctl_run_wait, ctl_run_cancel,
    ctl_run_pause, ctl_run_resume, ctl_run_budget, ctl_run_export;
extern const ctl_command ctl_checkpoint_list, ctl_checkpoint_save, ctl_checkpoint_restore,
    ctl_checkpoint_rm;
extern const ctl_command ctl_tune_add, ctl_tune_list, ctl_tune_show, ctl_tune_run,
    ctl_tune_rollback, ctl_tune_rm;

/* The options that every command takes. */
extern const ctl_option ctl_option_socket, ctl_option_json, ctl_option_help, ctl_option_version;
extern const ctl_option *const ctl_global_options[];

/* Options that several commands share. */
extern const ctl_option ctl_option_labels, ctl_option_scale, ctl_option_seed, ctl_option_set,
    ctl_option_batch_size, ctl_option_threads, ctl_option_memory;

/* Whether the command belongs to `group`, which is NULL for the commands of one word. */
bool ctl_command_is_in(const ctl_command *command, const char *group);

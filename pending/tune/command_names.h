extern const ctl_command ctl_tune_add, ctl_tune_list, ctl_tune_show, ctl_tune_run,
    ctl_tune_rollback, ctl_tune_rm;

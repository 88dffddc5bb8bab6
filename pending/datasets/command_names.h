extern const ctl_command ctl_dataset_limit, ctl_dataset_forget;

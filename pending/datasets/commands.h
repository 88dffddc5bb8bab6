    &ctl_dataset_limit,
    &ctl_dataset_forget,

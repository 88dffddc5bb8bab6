extern const ctl_command ctl_model_publish, ctl_model_unpublish;

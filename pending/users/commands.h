    &ctl_model_publish, &ctl_model_unpublish,

    &ctl_run_pause,
    &ctl_run_resume,

    ROW(RUN_PAUSE) = {"run_pause", NNT_RIGHT_USE, .lasting = true,
                      .start = nnt_start_run_pause_or_resume},
    ROW(RUN_RESUME) = {"run_resume", NNT_RIGHT_USE, .start = nnt_start_run_pause_or_resume},

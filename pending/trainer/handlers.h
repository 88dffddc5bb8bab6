/* trainers.c */
nnt_call_fn nnt_start_trainer_open;
nnt_call_fn nnt_start_trainer_call;
nnt_call_fn nnt_start_trainer_close;

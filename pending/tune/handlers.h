/* tune_add.c */
nnt_call_fn nnt_start_tune_add;

/* tune_requests.c */
nnt_call_work_fn nnt_answer_tune_list;
nnt_call_work_fn nnt_answer_tune_show;
nnt_call_fn nnt_start_tune_remove;
nnt_call_fn nnt_start_tune_run;
nnt_call_fn nnt_start_tune_rollback;

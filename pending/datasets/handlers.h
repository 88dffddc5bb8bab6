int nnt_answer_dataset_limit(nnt_call *call, nnt_store *store, nnt_error *err);
int nnt_answer_dataset_forget(nnt_call *call, nnt_store *store, nnt_error *err);

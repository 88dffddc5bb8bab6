/* The requests of proto/nnt.proto, and the functions that handle them. */
#pragma once

#include "daemon/call.h"

typedef enum {
    NNT_RIGHT_GREET = 1 << 0,
    NNT_RIGHT_USE = 1 << 1, /* Of what the client's own user has. Hello grants it. */
} nnt_right;

typedef struct {
    const char *name;
    nnt_right right;
    /* It may wait for as long as a job takes. Such requests never stop a connection from being
     * read, or it could neither cancel a run that it watches nor be seen to close. */
    bool lasting;
    /* Its change comes after several turns of the store. The connection is not read until then, so
     * that requests sent behind it find the change made. */
    bool holds_back;
    /* One of these two: either it is all done on the store thread, or it starts on the loop. */
    nnt_call_work_fn *answer;
    nnt_call_fn *start;
} nnt_request_def;

/* NULL for a request that this version does not know. */
const nnt_request_def *nnt_request_find(const Nnt__Pb__Request *request);

/* Checks of the fields that many requests have. `kind` is for the message, such as "model". */
int nnt_request_check_name(const char *kind, const char *name, nnt_error *err);
int nnt_request_check_id(const char *kind, uint64_t id, nnt_error *err);
int nnt_request_choose_threads(const nnt_call *call, bool given, uint32_t wanted, uint32_t *threads,
                               nnt_error *err);
int nnt_request_choose_seed(bool given, uint64_t wanted, uint64_t *seed, nnt_error *err);

/* status_requests.c */
nnt_call_fn nnt_start_hello;
nnt_call_fn nnt_start_status;

/* upkeep_requests.c */
nnt_call_fn nnt_start_check;
nnt_call_fn nnt_start_backup;

/* uploads.c */
nnt_call_work_fn nnt_answer_upload_open;
nnt_call_work_fn nnt_answer_upload_write;
nnt_call_work_fn nnt_answer_upload_abort;
nnt_call_work_fn nnt_answer_dataset_open;
nnt_call_work_fn nnt_answer_dataset_commit;

/* dataset_requests.c */
nnt_call_work_fn nnt_answer_dataset_list;
nnt_call_work_fn nnt_answer_dataset_show;
nnt_call_work_fn nnt_answer_dataset_remove;
nnt_call_work_fn nnt_answer_dataset_limit;
nnt_call_work_fn nnt_answer_dataset_forget;

/* model_requests.c */
nnt_call_fn nnt_start_model_add;
nnt_call_work_fn nnt_answer_model_list;
nnt_call_work_fn nnt_answer_model_show;
nnt_call_fn nnt_start_model_remove;
nnt_call_fn nnt_start_export;
nnt_call_fn nnt_start_eval;
nnt_call_fn nnt_start_trace;
nnt_call_fn nnt_start_plan;
nnt_call_work_fn nnt_answer_layer_type_list;

/* copy_requests.c */
nnt_call_fn nnt_start_model_copy;
nnt_call_fn nnt_start_model_publish;

/* graph_request.c */
nnt_call_fn nnt_start_model_graph;

/* publish_requests.c */
nnt_call_work_fn nnt_answer_model_unpublish;
nnt_call_work_fn nnt_answer_published_list;

/* inference.c */
nnt_call_fn nnt_start_infer;

/* run_requests.c */
nnt_call_fn nnt_start_train;
nnt_call_fn nnt_start_run_list;
nnt_call_fn nnt_start_run_show;
nnt_call_fn nnt_start_run_watch;
nnt_call_fn nnt_start_run_cancel;
nnt_call_fn nnt_start_run_budget;
nnt_call_fn nnt_start_run_pause_or_resume;

/* variable_requests.c and variable_write.c */
nnt_call_work_fn nnt_answer_variable_list;
nnt_call_work_fn nnt_answer_variable_read;
nnt_call_fn nnt_start_variable_write;

/* checkpoint_requests.c */
nnt_call_work_fn nnt_answer_checkpoint_list;
nnt_call_fn nnt_start_checkpoint_save;
nnt_call_fn nnt_start_checkpoint_restore;
nnt_call_work_fn nnt_answer_checkpoint_remove;

/* tune_add.c */
nnt_call_fn nnt_start_tune_add;

/* tune_requests.c */
nnt_call_work_fn nnt_answer_tune_list;
nnt_call_work_fn nnt_answer_tune_show;
nnt_call_fn nnt_start_tune_remove;
nnt_call_fn nnt_start_tune_run;
nnt_call_fn nnt_start_tune_rollback;

/* trainers.c */
nnt_call_fn nnt_start_trainer_open;
nnt_call_fn nnt_start_trainer_call;
nnt_call_fn nnt_start_trainer_close;

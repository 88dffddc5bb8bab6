/* The table of requests. */
#include "daemon/requests.h"

#include <sys/random.h>

#include "daemon/bounds.h"
#include "daemon/class_counts.h"

#define ROW(body) [NNT__PB__REQUEST__BODY_##body]

static const nnt_request_def requests[] = {
    ROW(HELLO) = {"hello", NNT_RIGHT_GREET, .start = nnt_start_hello},
    ROW(STATUS) = {"status", NNT_RIGHT_USE, .start = nnt_start_status},
    ROW(CHECK) = {"check", NNT_RIGHT_USE, .lasting = true, .start = nnt_start_check},
    ROW(BACKUP) = {"backup", NNT_RIGHT_USE, .lasting = true, .start = nnt_start_backup},

    ROW(UPLOAD_OPEN) = {"upload_open", NNT_RIGHT_USE, .answer = nnt_answer_upload_open},
    ROW(UPLOAD_WRITE) = {"upload_write", NNT_RIGHT_USE, .answer = nnt_answer_upload_write},
    ROW(UPLOAD_ABORT) = {"upload_abort", NNT_RIGHT_USE, .answer = nnt_answer_upload_abort},

    ROW(MODEL_ADD) = {"model_add", NNT_RIGHT_USE, .lasting = true, .start = nnt_start_model_add},
    ROW(MODEL_LIST) = {"model_list", NNT_RIGHT_USE, .answer = nnt_answer_model_list},
    ROW(MODEL_SHOW) = {"model_show", NNT_RIGHT_USE, .answer = nnt_answer_model_show},
    ROW(MODEL_GRAPH) = {"model_graph", NNT_RIGHT_USE, .lasting = true,
                        .start = nnt_start_model_graph},
    ROW(MODEL_COPY) = {"model_copy", NNT_RIGHT_USE, .holds_back = true,
                       .start = nnt_start_model_copy},
    ROW(MODEL_REMOVE) = {"model_remove", NNT_RIGHT_USE, .start = nnt_start_model_remove},
    ROW(EXPORT_MODEL) = {"export_model", NNT_RIGHT_USE, .lasting = true, .start = nnt_start_export},
    ROW(LAYER_TYPE_LIST) = {"layer_type_list", NNT_RIGHT_USE, .answer = nnt_answer_layer_type_list},
    ROW(MODEL_PUBLISH) = {"model_publish", NNT_RIGHT_USE, .holds_back = true,
                          .start = nnt_start_model_publish},
    ROW(MODEL_UNPUBLISH) = {"model_unpublish", NNT_RIGHT_USE, .answer = nnt_answer_model_unpublish},
    ROW(PUBLISHED_LIST) = {"published_list", NNT_RIGHT_USE, .answer = nnt_answer_published_list},

    ROW(DATASET_OPEN) = {"dataset_open", NNT_RIGHT_USE, .answer = nnt_answer_dataset_open},
    ROW(DATASET_COMMIT) = {"dataset_commit", NNT_RIGHT_USE, .answer = nnt_answer_dataset_commit},
    ROW(DATASET_LIST) = {"dataset_list", NNT_RIGHT_USE, .answer = nnt_answer_dataset_list},
    ROW(DATASET_SHOW) = {"dataset_show", NNT_RIGHT_USE, .answer = nnt_answer_dataset_show},
    ROW(DATASET_REMOVE) = {"dataset_remove", NNT_RIGHT_USE, .answer = nnt_answer_dataset_remove},
    ROW(DATASET_LIMIT) = {"dataset_limit", NNT_RIGHT_USE, .answer = nnt_answer_dataset_limit},
    ROW(DATASET_FORGET) = {"dataset_forget", NNT_RIGHT_USE, .answer = nnt_answer_dataset_forget},
    ROW(DATASET_CLASSES) = {"dataset_classes", NNT_RIGHT_USE, .lasting = true,
                            .start = nnt_start_dataset_classes},

    ROW(TRAIN) = {"train", NNT_RIGHT_USE, .lasting = true, .start = nnt_start_train},
    ROW(EVAL) = {"eval", NNT_RIGHT_USE, .lasting = true, .start = nnt_start_eval},
    ROW(TRACE) = {"trace", NNT_RIGHT_USE, .lasting = true, .start = nnt_start_trace},
    ROW(INFER) = {"infer", NNT_RIGHT_USE, .start = nnt_start_infer},
    ROW(PLAN) = {"plan", NNT_RIGHT_USE, .lasting = true, .start = nnt_start_plan},

    ROW(RUN_LIST) = {"run_list", NNT_RIGHT_USE, .start = nnt_start_run_list},
    ROW(RUN_SHOW) = {"run_show", NNT_RIGHT_USE, .start = nnt_start_run_show},
    ROW(RUN_WATCH) = {"run_watch", NNT_RIGHT_USE, .lasting = true, .start = nnt_start_run_watch},
    ROW(RUN_CANCEL) = {"run_cancel", NNT_RIGHT_USE, .lasting = true, .start = nnt_start_run_cancel},
    ROW(RUN_BUDGET) = {"run_budget", NNT_RIGHT_USE, .lasting = true, .start = nnt_start_run_budget},
    ROW(RUN_PAUSE) = {"run_pause", NNT_RIGHT_USE, .lasting = true,
                      .start = nnt_start_run_pause_or_resume},
    ROW(RUN_RESUME) = {"run_resume", NNT_RIGHT_USE, .start = nnt_start_run_pause_or_resume},

    ROW(VARIABLE_LIST) = {"variable_list", NNT_RIGHT_USE, .answer = nnt_answer_variable_list},
    ROW(VARIABLE_READ) = {"variable_read", NNT_RIGHT_USE, .answer = nnt_answer_variable_read},
    ROW(VARIABLE_WRITE) = {"variable_write", NNT_RIGHT_USE, .start = nnt_start_variable_write},

    ROW(CHECKPOINT_LIST) = {"checkpoint_list", NNT_RIGHT_USE, .answer = nnt_answer_checkpoint_list},
    ROW(CHECKPOINT_SAVE) = {"checkpoint_save", NNT_RIGHT_USE, .lasting = true,
                            .start = nnt_start_checkpoint_save},
    ROW(CHECKPOINT_RESTORE) = {"checkpoint_restore", NNT_RIGHT_USE, .holds_back = true,
                               .start = nnt_start_checkpoint_restore},
    ROW(CHECKPOINT_REMOVE) = {"checkpoint_remove", NNT_RIGHT_USE,
                              .answer = nnt_answer_checkpoint_remove},

    ROW(TUNE_ADD) = {"tune_add", NNT_RIGHT_USE, .lasting = true, .start = nnt_start_tune_add},
    ROW(TUNE_LIST) = {"tune_list", NNT_RIGHT_USE, .answer = nnt_answer_tune_list},
    ROW(TUNE_SHOW) = {"tune_show", NNT_RIGHT_USE, .answer = nnt_answer_tune_show},
    ROW(TUNE_REMOVE) = {"tune_remove", NNT_RIGHT_USE, .lasting = true,
                        .start = nnt_start_tune_remove},
    ROW(TUNE_RUN) = {"tune_run", NNT_RIGHT_USE, .start = nnt_start_tune_run},
    ROW(TUNE_ROLLBACK) = {"tune_rollback", NNT_RIGHT_USE, .lasting = true,
                          .start = nnt_start_tune_rollback},

    ROW(TRAINER_OPEN) = {"trainer_open", NNT_RIGHT_USE, .lasting = true,
                         .start = nnt_start_trainer_open},
    ROW(TRAINER_CALL) = {"trainer_call", NNT_RIGHT_USE, .lasting = true,
                         .start = nnt_start_trainer_call},
    ROW(TRAINER_CLOSE) = {"trainer_close", NNT_RIGHT_USE, .lasting = true,
                          .start = nnt_start_trainer_close},
};

const nnt_request_def *nnt_request_find(const Nnt__Pb__Request *request)
{
    size_t body = request->body_case;
    return body < NNT_COUNT(requests) && requests[body].name ? &requests[body] : NULL;
}

int nnt_request_check_name(const char *kind, const char *name, nnt_error *err)
{
    if (!name)
        return nnt_fail(err, -EINVAL, "the request names no %s", kind);
    return nnt_store_check_name(kind, name, err);
}

int nnt_request_check_id(const char *kind, uint64_t id, nnt_error *err)
{
    return id ? 0 : nnt_fail(err, -EINVAL, "the request names no %s; ids start at 1", kind);
}

int nnt_request_choose_threads(const nnt_call *call, bool given, uint32_t wanted, uint32_t *threads,
                               nnt_error *err)
{
    if (given && (wanted < 1 || wanted > NNT_MAX_THREADS))
        return nnt_fail(err, -EINVAL, "threads is %u, expected 1 to %d", wanted, NNT_MAX_THREADS);
    *threads = given ? wanted : call->service->config->threads;
    return 0;
}

int nnt_request_choose_seed(bool given, uint64_t wanted, uint64_t *seed, nnt_error *err)
{
    /* 32 bits are easy to type again, and survive any JSON reader. */
    uint32_t random = 0;
    if (!given && getrandom(&random, sizeof random, 0) < 0)
        return nnt_fail_errno(err, "cannot choose a seed");
    *seed = given ? wanted : random;
    return 0;
}

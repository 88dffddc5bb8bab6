/* Standing orders for fine-tuning in the background. Include <nnt/nnt.h>, which states the
 * conventions. */
#ifndef NNT_TUNE_H
#define NNT_TUNE_H

#include <nnt/run.h>

NNT_BEGIN_C

typedef enum nnt_tune_outcome {
    NNT_TUNE_PROMOTED = 1,
    NNT_TUNE_REJECTED = 2,
    NNT_TUNE_FAILED = 3,
    NNT_TUNE_CANCELLED = 4,
    NNT_TUNE_ROLLED_BACK = 5,
} nnt_tune_outcome;

/* "promoted", "rejected", "failed", "cancelled" or "rolled_back". */
const char *nnt_tune_outcome_string(nnt_tune_outcome outcome);

/* What came of one of an order's runs, or a rollback. */
typedef struct nnt_tune_decision_info {
    nnt_tune_outcome outcome;
    const char *reason;
    uint64_t run;        /* For a rollback, the one that it undid. */
    uint64_t checkpoint; /* The one that it made current, or 0. */
    uint64_t replaced;   /* The one that was current until then, or 0. */
    int64_t unix_ms;
    nnt_verdict_info *verdict; /* With both scores. NULL unless it was promoted or rejected. */
} nnt_tune_decision_info;

typedef struct nnt_tune_order_info {
    const char *name;
    const char *model;
    const char *data;
    const char *valid; /* Empty if it holds out a share of `data` instead. */
    double holdout;    /* That share, or 0. */
    const char *guard;
    uint64_t min_samples;
    uint64_t budget_bytes; /* These three limit each run; 0 is no limit. */
    uint64_t time_limit_seconds;
    uint64_t write_limit_bytes;
    uint64_t steps; /* 0 to go by epochs. */
    size_t n_settings;
    const char **settings;
    int64_t created_unix_ms;
    uint64_t new_samples; /* Appended since its latest run started. */
    uint64_t run;         /* Its unfinished one, or 0. */
    const char *obstacle; /* Why it cannot run, such as a model that was removed. */
    size_t n_decisions;   /* The latest 100, oldest first. A list has only the latest. */
    nnt_tune_decision_info **decisions;
} nnt_tune_order_info;

typedef struct nnt_tune_order_list {
    size_t count;
    nnt_tune_order_info **items;
    uint64_t started; /* How many runs nnt_tune_run() started. */
} nnt_tune_order_list;

/* Stores an order to tune `model` in the background whenever enough new samples have come. What a
 * run would refuse is refused here. Its datasets must be stored ones, and exist. Options:
 *   data=NAME       the dataset to learn from; required
 *   min_samples=N   so many new samples make it due (32); those already there count as new
 *   valid=NAME      the samples on which new weights must beat the current ones, or else
 *   holdout=SHARE   the share of `data` that is set aside for that (0.2)
 *   guard=NAME      samples on which they must be no worse
 *   memory=SIZE, time_limit=SECONDS, write_limit=SIZE  limits on each run
 *   steps=N, seed=N, threads=N, checkpoint_every=STEPS and settings, as in nnt_train() */
int nnt_tune_add(nnt_client *client, const char *name, const char *model, nnt_options options,
                 nnt_tune_order_info **order, nnt_error *err);

int nnt_list_tune_orders(nnt_client *client, nnt_tune_order_list **orders, nnt_error *err);
int nnt_tune_show(nnt_client *client, const char *name, nnt_tune_order_info **order,
                  nnt_error *err);

/* Starts the order if it is due, or with NULL every order that is due, and lists those that it
 * looked at. It does not wait. Only a named order that cannot run is an error. Options:
 *   force=true      start the named order even if it is not due, unless it has a run
 *   all_users=true  for an administrator: every user's due orders. The list has only one's own */
int nnt_tune_run(nnt_client *client, const char *name, nnt_options options,
                 nnt_tune_order_list **orders, nnt_error *err);

/* Waits for the end of the order's run, if it has one, and then shows the order. */
int nnt_tune_wait(nnt_client *client, const char *name, nnt_tune_order_info **order,
                  nnt_error *err);

/* Makes current again the weights that the order replaced, and cancels its run. Call it again to go
 * further back. Fails with -EALREADY unless the model's current weights came from this order. */
int nnt_tune_rollback(nnt_client *client, const char *name, nnt_tune_order_info **order,
                      nnt_error *err);

/* Cancels its run, and removes it with its decisions. The model stays as it is. */
int nnt_tune_remove(nnt_client *client, const char *name, nnt_error *err);

NNT_END_C

#endif

/* Standing orders for fine-tuning, and what came of their runs. An order names its model and its
 * datasets, so it outlives them, and goes on with those that next take the names. */
#pragma once

#include "storage/runs.h"

enum {
    NNT_STORE_MAX_ORDERS = 64,      /* Of one owner. */
    NNT_STORE_KEPT_DECISIONS = 100, /* Of one order. */
};

/* What an order's latest run was given. */
typedef struct {
    uint64_t model;
    uint64_t dataset;
    uint64_t appended; /* How many samples that dataset had ever taken. */
} nnt_order_mark;

typedef struct {
    uid_t owner;
    const char *name;
    nnt_blob request;

    /* The store fills in the rest. */
    uint64_t id;
    int64_t created_unix_ms;
    nnt_order_mark seen;
    uint64_t run; /* The one that has no decision yet, or 0. */
} nnt_stored_order;

/* These numbers are stored, and equal those of the protocol. */
typedef enum {
    NNT_DECISION_PROMOTED = 1,
    NNT_DECISION_REJECTED = 2,
    NNT_DECISION_FAILED = 3,
    NNT_DECISION_CANCELLED = 4,
    NNT_DECISION_ROLLED_BACK = 5,
} nnt_decision_outcome;

typedef struct {
    nnt_decision_outcome outcome;
    uint64_t run;        /* For a rollback, the one that it undid. */
    uint64_t checkpoint; /* The one that it made current, or 0. */
    uint64_t replaced;   /* The one that was current until then, or 0. */
    int64_t unix_ms;
    nnt_blob details;
} nnt_stored_decision;

/* Fails as nnt_store_order_add() would for this name, to refuse it before work is done. */
int nnt_store_order_check_new(nnt_store *store, uid_t owner, const char *name, nnt_error *err);

int nnt_store_order_add(nnt_store *store, const nnt_stored_order *order, nnt_error *err);

int nnt_store_order_get(nnt_store *store, uid_t owner, const char *name, nnt_region *region,
                        nnt_stored_order *out, nnt_error *err);

/* By name. With `owner` NULL, those of every owner. */
int nnt_store_order_list(nnt_store *store, const uid_t *owner, nnt_region *region,
                         nnt_stored_order **out, size_t *count, nnt_error *err);

/* Removes it with its decisions. Its runs stay. */
int nnt_store_order_remove(nnt_store *store, const nnt_stored_order *order, nnt_error *err);

/* Adds `run` as nnt_store_run_add() does, and in the same commit makes it the order's and moves the
 * order's mark. The order must have no run. */
int nnt_store_order_start(nnt_store *store, nnt_stored_order *order, nnt_order_mark seen,
                          nnt_stored_run *run, nnt_error *err);

/* Records what came of the order's run, and in the same commit frees the order for another. */
int nnt_store_order_decide(nnt_store *store, nnt_stored_order *order,
                           const nnt_stored_decision *decision, nnt_error *err);

/* The latest `limit`, oldest first. */
int nnt_store_order_decisions(nnt_store *store, const nnt_stored_order *order, size_t limit,
                              nnt_region *region, nnt_stored_decision **out, size_t *count,
                              nnt_error *err);

/* If the order promoted the current checkpoint of `model`, makes the one that it replaced current
 * again, and records that. Otherwise fails with -EALREADY. */
int nnt_store_order_roll_back(nnt_store *store, const nnt_stored_order *order, const char *model,
                              nnt_error *err);

/* Fails as nnt_store_order_roll_back() would, and changes nothing. */
int nnt_store_order_check_rollback(nnt_store *store, const nnt_stored_order *order,
                                   const char *model, nnt_error *err);

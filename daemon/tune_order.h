/* How a standing order stands, and the start of its run. Use it on the store thread. */
#pragma once

#include "daemon/config.h"
#include "daemon/convert.h"
#include "proto/tune.pb-c.h"
#include "storage/orders.h"

typedef struct {
    const nnt_config *config;
    nnt_store *store;
    nnt_region *region; /* For the results. */
} nnt_order_context;

typedef struct {
    nnt_stored_order stored;
    Nnt__Pb__TuneAdd *request;
    nnt_order_mark now;     /* What a run would be given. */
    nnt_error obstacle;     /* Why it cannot run, unless the code is 0. */
    nnt_stored_run started; /* Unless its id is 0, it is new, and has yet to be queued. */
    uint64_t started_for;   /* So many new samples. */
} nnt_order;

typedef struct {
    nnt_order *items;
    size_t count;
} nnt_orders;

/* Loads an owner's order of that name, or with NULL for either, all of them. Where an order's run
 * has ended, this records the decision, so no order is ever seen without it. */
int nnt_orders_load(const nnt_order_context *with, const uid_t *owner, const char *name,
                    nnt_orders *out, nnt_error *err);

/* Stores a run for an order that has none, due or not. A failure is left as its obstacle. */
void nnt_order_start(const nnt_order_context *with, nnt_order *order);
void nnt_orders_start_due(const nnt_order_context *with, nnt_orders *orders);

/* Describes it with its latest decisions. */
int nnt_order_describe(const nnt_order_context *with, const nnt_order *order, size_t decisions,
                       Nnt__Pb__TuneOrder **out, nnt_error *err);

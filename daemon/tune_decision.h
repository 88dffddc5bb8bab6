/* The record of what came of an order's runs. Use it on the store thread. */
#pragma once

#include "proto/tune.pb-c.h"
#include "storage/orders.h"

/* If the order's run has ended, records its decision, which frees the order for another run. */
int nnt_order_settle(nnt_store *store, nnt_stored_order *order, nnt_error *err);

/* Gives the message the order's latest `limit` decisions. */
int nnt_order_read_decisions(nnt_store *store, const nnt_stored_order *order, size_t limit,
                             nnt_region *region, Nnt__Pb__TuneOrder *message, nnt_error *err);

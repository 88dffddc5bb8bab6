/* Starts standing orders when they fall due. All their state is in the store, so this only decides
 * when to look. It belongs to the loop thread. */
#pragma once

#include "daemon/call.h"
#include "daemon/tune_order.h"

typedef struct nnt_tuner nnt_tuner;

/* Sets `service->tuner`, and starts what is due. Call it once the store thread runs. */
int nnt_tuner_start(nnt_service *service, nnt_error *err);

/* Once the loop's handles are closed. Accepts NULL. */
void nnt_tuner_free(nnt_tuner *tuner);

/* For each request that has succeeded, since some may make an order due. */
void nnt_tuner_note_request(nnt_tuner *tuner, const Nnt__Pb__Request *request);

/* For when a run's end is stored, and the run is freed. */
void nnt_tuner_note_run_ended(nnt_tuner *tuner);

/* Parks the call until a run, any run, has ended. */
void nnt_tuner_await_run_end(nnt_call *call, nnt_call_fn *next);

/* Queues the runs that these orders have started in the store. */
void nnt_tuner_queue_runs(nnt_service *service, const nnt_orders *orders);

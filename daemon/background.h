/* Decides when background runs may go on, and counts what they write each day. */
#pragma once

#include "daemon/service.h"
#include "storage/runs.h"

typedef struct nnt_background nnt_background;

/* Sets `service->background`. Call it before any run is added, and before the store thread starts.
 */
int nnt_background_start(nnt_service *service, nnt_store *store, nnt_error *err);

/* Once the loop's handles have been closed. Accepts NULL. */
void nnt_background_free(nnt_background *background);

/* For a new background run. Returns its obstacle until the next turn of the loop. */
const char *nnt_background_admit(nnt_background *background);

/* Whether a run is paused that will go on by itself. */
bool nnt_background_is_waiting(const nnt_service *service);

/* What the daily cap has left, or UINT64_MAX if there is none. */
uint64_t nnt_background_bytes_left(nnt_background *background);

/* Counts writes, and returns the day's total for the caller to store. */
nnt_daily_writes nnt_background_charge(nnt_background *background, uint64_t size_bytes);

/* Drops samples as they reach their dataset's age cap. It does not keep an idle daemon alive: the
 * next one catches up before it does anything else. */
#pragma once

#include "daemon/service.h"

typedef struct nnt_expiry nnt_expiry;

/* Call it once the store thread runs. */
int nnt_expiry_start(nnt_service *service, nnt_expiry **out, nnt_error *err);

/* Call it, from any thread, when a dataset with an age cap has changed. */
void nnt_expiry_review(nnt_expiry *expiry);

/* After the loop has closed its handles. Accepts NULL. */
void nnt_expiry_free(nnt_expiry *expiry);

/* Replies that describe models. Both run on the store thread. */
#pragma once

#include "daemon/call.h"
#include "storage/models.h"

int nnt_reply_with_model(nnt_call *call, nnt_store *store, uid_t owner, const char *name,
                         nnt_error *err);

/* All of the owner's, without details. */
int nnt_reply_with_models(nnt_call *call, nnt_store *store, uid_t owner, nnt_error *err);

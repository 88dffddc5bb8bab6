/* What other requests share with those about checkpoints. */
#pragma once

#include "daemon/call.h"

int nnt_reply_with_checkpoint(nnt_call *call, nnt_store *store, uint64_t id, nnt_error *err);

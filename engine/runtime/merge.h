/* Merges adapters into their weights. */
#pragma once

#include "engine/runtime/session.h"

typedef enum {
    NNT_MERGE_MODEL_ADAPTERS, /* Those of the key `lora`. */
    NNT_MERGE_ALL_ADAPTERS,   /* Also those of a layer's own lora_rank. */
} nnt_merge_scope;

/* Adds scale B A to each weight and marks the model's adapter as merged, so this is for a session
 * that has compiled nothing and is the model's only one. It holds one adapter at a time. */
int nnt_session_merge_adapters(nnt_session *session, nnt_merge_scope scope, nnt_error *err);

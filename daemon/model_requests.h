/* Replies that describe models, and jobs that use them. All run on the store thread. */
#pragma once

#include "daemon/call.h"
#include "daemon/job_spec.h"
#include "storage/models.h"

int nnt_reply_with_model(nnt_call *call, nnt_store *store, uid_t owner, const char *name,
                         nnt_error *err);

/* All of the owner's, without details. */
int nnt_reply_with_models(nnt_call *call, nnt_store *store, uid_t owner, nnt_error *err);

/* Gives a job the model, the settings and the data that `request` names. */
int nnt_prepare_evaluation(nnt_call *call, nnt_store *store, const Nnt__Pb__Eval *request,
                           nnt_job_spec *spec, nnt_error *err);

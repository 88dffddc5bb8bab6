/* Inference, by a warm runner for each model in use. A warm request never touches the store. */
#pragma once

#include "daemon/service.h"

int nnt_inference_new(nnt_inference **out, nnt_error *err);

/* Call it when a model's current checkpoint has changed or gone, before anyone is told so. Later
 * requests then get a new runner. */
void nnt_inference_forget(nnt_inference *inference, uid_t user, const char *model);

/* Ends every runner. */
void nnt_inference_stop(nnt_inference *inference);

/* For one that has no runners left. Accepts NULL. */
void nnt_inference_free(nnt_inference *inference);

/* The store thread's side of a run. Each function's first argument is the nnt_run, whose
 * progress and epochs stay still meanwhile, since its job reads no message. */
#pragma once

#include "daemon/job.h"

/* Stores it as running, with its budget, and describes its job: from its own latest checkpoint, if
 * it has one. */
int nnt_run_record_start(void *context, nnt_store *store, nnt_job_spec *spec, nnt_error *err);

/* Stores its epochs and what it has used. */
int nnt_run_record_news(void *context, nnt_store *store, nnt_error *err);

int nnt_run_record_checkpoint(void *context, nnt_store *store, const nnt_job_checkpoint *checkpoint,
                              uint64_t *id, nnt_error *err);

/* Stores its final state and any verdict, or discards it. */
int nnt_run_record_end(void *context, nnt_store *store, nnt_error *err);

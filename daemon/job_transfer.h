/* Serves a runner's reads and writes of checkpoints, for job.c. */
#pragma once

#include "daemon/job.h"
#include "storage/frozen_files.h"

typedef struct {
    nnt_job_spec *spec; /* Its pin follows each commit. */
    const nnt_job_ops *ops;
    void *owner;

    Nnt__Pb__FromRunner *request; /* The one to serve. */
    ProtobufCBinaryData chunk;    /* The answer to a read, for the caller to free(). */
    int frozen_fd;                /* The answer to frozen_file, or -1, for the caller to close. */
    nnt_frozen_draft draft;

    nnt_job_checkpoint written; /* Its writer is NULL between checkpoints. */
    bool held;                  /* It is whole, and waits for the job's conclusion. */
    nnt_region held_state;
} nnt_job_transfer;

bool nnt_job_transfer_handles(const Nnt__Pb__FromRunner *message);

/* The rest is for the store thread. */

int nnt_job_transfer_serve(nnt_job_transfer *transfer, nnt_store *store, nnt_error *err);
int nnt_job_transfer_conclude(nnt_job_transfer *transfer, nnt_store *store,
                              const Nnt__Pb__Done *done, nnt_error *err);
void nnt_job_transfer_clear(nnt_job_transfer *transfer, nnt_store *store);

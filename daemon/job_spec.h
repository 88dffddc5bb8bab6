/* What a job needs from the store: the message for its runner, the files that the runner inherits
 * and the checkpoint that it reads. Use it on the store thread. */
#pragma once

#include "daemon/convert.h"
#include "storage/sample_view.h"

enum {
    NNT_JOB_MAX_SOURCES = 4,
    NNT_JOB_MAX_FILES = 2 * NNT_JOB_MAX_SOURCES,
};

typedef struct {
    Nnt__Pb__Job message;
    nnt_region region; /* For the message, until a runner has taken the job on. */
    uid_t user;
    uint64_t model;      /* 0 for none. */
    uint64_t checkpoint; /* Pinned; 0 for none. */
    int files[NNT_JOB_MAX_FILES];
    size_t n_files;
    nnt_sample_view *views[NNT_JOB_MAX_SOURCES];
    size_t n_views;
} nnt_job_spec;

/* Gives the job a model's description and a checkpoint: this one or, for 0, the current one. */
int nnt_job_spec_set_model(nnt_job_spec *spec, nnt_store *store, const char *name,
                           uint64_t checkpoint, nnt_error *err);

/* Opens a source of samples. An absent one leaves `*out` alone. */
int nnt_job_spec_add_source(nnt_job_spec *spec, nnt_store *store, const nnt_stored_source *source,
                            Nnt__Pb__JobData **out, nnt_error *err);

/* Takes over a descriptor, and returns the number that it will have in the runner. */
int nnt_job_spec_add_file(nnt_job_spec *spec, int fd);

/* Moves the pin to another checkpoint. */
int nnt_job_spec_pin(nnt_job_spec *spec, nnt_store *store, uint64_t checkpoint, nnt_error *err);

void nnt_job_spec_clear(nnt_job_spec *spec, nnt_store *store);

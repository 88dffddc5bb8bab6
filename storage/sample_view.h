/* Chooses a dataset's samples for a job, and keeps the job told of those that are removed. */
#pragma once

#include "storage/runs.h"
#include "storage/selection.h"

/* Fixes a source: all the samples that a dataset has now or, with a share above 0, those that are
 * held out or those that are not. Fails with -EINVAL if there are none. */
int nnt_store_dataset_select(nnt_store *store, uid_t owner, uint64_t dataset, double held_out_share,
                             bool held_out, nnt_region *region, nnt_stored_source *out,
                             nnt_error *err);

typedef struct nnt_sample_view nnt_sample_view;

typedef struct {
    int records_fd; /* For nnt_record_read(). */
    int set_fd;     /* Holds an nnt_sample_set. */
} nnt_sample_files;

/* Opens those of a source's samples that remain. The caller closes `files`; they follow the
 * dataset until the view is freed, which must be before the store is closed. */
int nnt_sample_view_new(nnt_store *store, uid_t owner, const nnt_stored_source *source,
                        nnt_sample_view **out, nnt_sample_files *files, nnt_error *err);
void nnt_sample_view_free(nnt_sample_view *view);
NNT_DEFINE_AUTO(nnt_sample_view, nnt_sample_view_free)

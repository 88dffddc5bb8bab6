/* What the files on datasets share.
 *
 * A dataset has the ids from `first_id` to `last_id`, less its gaps. Removing samples is a commit
 * that moves `first_id` or adds a gap. Their records are erased after that, and again at the next
 * start in case of a crash. */
#pragma once

#include "storage/internal.h"
#include "storage/records.h"

/* Forgotten ids. */
typedef struct {
    uint64_t first_id;
    uint64_t last_id;
} nnt_sample_gap;

static inline uint64_t nnt_dataset_stride(const nnt_stored_dataset *dataset)
{
    return dataset->record_bytes + NNT_RECORD_CHECKSUM_BYTES;
}

/* Where a sample's record starts in the file. */
static inline uint64_t nnt_dataset_offset(const nnt_stored_dataset *dataset, uint64_t id)
{
    return (id - dataset->base_id - 1) * nnt_dataset_stride(dataset);
}

/* datasets.c */

/* Reads a dataset's row, whoever owns it, without its name and fields. */
int nnt_dataset_load(nnt_store *store, uint64_t id, nnt_stored_dataset *out, nnt_error *err);

/* sample_removal.c */

nnt_row_reader nnt_sample_gap_read;

/* Finds the first gap that starts at `from_id` or later. With none, `out` starts and ends just
 * past the dataset. */
int nnt_dataset_next_gap(nnt_store *store, const nnt_stored_dataset *dataset, uint64_t from_id,
                         nnt_sample_gap *out, nnt_error *err);

/* Changes the caps in memory only. */
int nnt_dataset_change_caps(nnt_stored_dataset *dataset, const nnt_caps_change *change,
                            nnt_error *err);

/* The most samples that the caps on count and bytes allow. */
uint64_t nnt_dataset_capacity(const nnt_stored_dataset *dataset);

/* In a transaction: notes that the samples from `first_id` on have come now. */
int nnt_dataset_note_arrival(nnt_store *store, uint64_t dataset, uint64_t first_id, nnt_error *err);

/* In a transaction: drops what is over the caps, and stores the dataset's caps and counts. */
int nnt_dataset_apply_caps(nnt_store *store, nnt_stored_dataset *dataset, nnt_error *err);

/* Outside a transaction: drops and erases the samples that are too old, if there are any. */
int nnt_dataset_expire(nnt_store *store, nnt_stored_dataset *dataset, nnt_error *err);

/* record_file.c. Neither is for use in a transaction. */

/* Before the file is used: makes `base_id` right, if replacing the file was cut short. */
int nnt_dataset_settle_file(nnt_store *store, nnt_stored_dataset *dataset, nnt_error *err);

/* Takes removed samples from jobs and from the file. Those before `from_id` were erased earlier. */
int nnt_dataset_erase_removed(nnt_store *store, nnt_stored_dataset *dataset, uint64_t from_id,
                              nnt_error *err);

/* sample_view.c */

/* Gets a dataset whose file is about to be read. It does not wait for the daemon's timer to drop
 * what has just expired. */
int nnt_dataset_get_fresh(nnt_store *store, uid_t owner, uint64_t id, nnt_region *region,
                          nnt_stored_dataset *dataset, nnt_error *err);

bool nnt_dataset_is_viewed(const nnt_store *store, uint64_t dataset);

/* Takes the samples of a gap from every job that reads the dataset. */
void nnt_dataset_withdraw(nnt_store *store, uint64_t dataset, nnt_sample_gap gap);

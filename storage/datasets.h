/* Datasets: files of records with named, typed fields. Each sample has an id that it keeps. */
#pragma once

#include <stdbool.h>

#include "storage/store.h"

enum {
    NNT_STORE_MAX_FIELDS = 64,
    NNT_STORE_MAX_RECORD_BYTES = 1 << 30,
};

/* One part of each sample. A record is its fields' bytes, in order, with no padding. */
typedef struct {
    const char *name;
    bool is_label;
    nnt_dtype dtype;
    size_t rank;
    uint64_t dims[NNT_MAX_RANK];
    float scale;
    double min; /* Of the stored values, before scaling. The store fills these in. */
    double max;
} nnt_stored_field;

typedef struct {
    uint64_t id;
    const char *name; /* For a temporary one, its display name. */
    bool temporary;
    uint64_t samples;
    nnt_stored_field *fields;
    size_t n_fields;
    size_t record_bytes; /* Without the checksum. */
    uint64_t size_bytes; /* Of its samples' records. */
    int64_t created_unix_ms;
    uint64_t last_id;  /* Ids count from 1, so this many samples were ever appended. */
    uint64_t first_id; /* Of the oldest sample, or `last_id` + 1 if there is none. */
    uint64_t forgotten;
    uint64_t max_samples; /* A cap of 0 is none. */
    uint64_t max_bytes;
    uint64_t max_age_ms;

    /* The store's own. The file starts with the record of sample `base_id` + 1. */
    uint64_t base_id;
    uint64_t next_base_id;
} nnt_stored_dataset;

/* NULL leaves a cap as it is, and 0 lifts it. */
typedef struct {
    const uint64_t *max_samples;
    const uint64_t *max_bytes;
    const uint64_t *max_age_ms;
} nnt_caps_change;

/* These numbers equal those of the protocol. */
typedef enum {
    NNT_STORED_DATASET_CREATE = 1,    /* Fails with -EEXIST if the name is taken. */
    NNT_STORED_DATASET_APPEND = 2,    /* Creates it if it is missing. */
    NNT_STORED_DATASET_TEMPORARY = 3, /* Unlisted and found only by id; `name` is any text. */
} nnt_stored_dataset_mode;

/* Writing. Any number of writers may be open, also on one dataset: each one's records land
 * together when it commits. After a commit or any failure a writer can only be freed. */

typedef struct nnt_dataset_writer nnt_dataset_writer;

int nnt_dataset_writer_new(nnt_store *store, uid_t owner, const char *name,
                           nnt_stored_dataset_mode mode, const nnt_stored_field *fields,
                           size_t n_fields, nnt_dataset_writer **out, nnt_error *err);

/* Discards what was written, unless it was committed. */
void nnt_dataset_writer_free(nnt_dataset_writer *writer);
NNT_DEFINE_AUTO(nnt_dataset_writer, nnt_dataset_writer_free)

/* Has the commit change the dataset's caps too. */
int nnt_dataset_writer_set_caps(nnt_dataset_writer *writer, const nnt_caps_change *change,
                                nnt_error *err);

/* The dataset that a commit would now append to, or 0. */
int nnt_dataset_writer_target(nnt_dataset_writer *writer, uint64_t *id, nnt_error *err);

/* Has the commit replace the dataset's preprocessing with these bytes, which must last till then.
 */
void nnt_dataset_writer_set_preprocessing(nnt_dataset_writer *writer, nnt_blob preprocessing);

/* How many whole samples it has taken. A commit gives them the ids that end with `last_id`. */
uint64_t nnt_dataset_writer_samples(const nnt_dataset_writer *writer);

/* Takes the next bytes of the records, cut anywhere. Floats must be finite. */
int nnt_dataset_writer_write(nnt_dataset_writer *writer, const void *data, size_t size_bytes,
                             nnt_error *err);

/* Describes the whole dataset in `out`. A temporary one is then held until
 * nnt_store_dataset_release() or a restart, and after that while an unfinished run uses it. */
int nnt_dataset_writer_commit(nnt_dataset_writer *writer, nnt_region *region,
                              nnt_stored_dataset *out, nnt_error *err);

void nnt_store_dataset_release(nnt_store *store, uint64_t id);

/* Far quicker than one at a time, since each release looks over all that are held. */
void nnt_store_dataset_release_all(nnt_store *store, const uint64_t *ids, size_t count);

bool nnt_store_dataset_is_held(nnt_store *store, uint64_t id);

/* Reading. */

int nnt_store_dataset_get(nnt_store *store, uid_t owner, const char *name, nnt_region *region,
                          nnt_stored_dataset *out, nnt_error *err);

/* Finds temporary ones too. */
int nnt_store_dataset_get_by_id(nnt_store *store, uid_t owner, uint64_t id, nnt_region *region,
                                nnt_stored_dataset *out, nnt_error *err);

/* Empty if it has none. */
int nnt_store_dataset_preprocessing(nnt_store *store, uid_t owner, uint64_t id, nnt_region *region,
                                    nnt_blob *out, nnt_error *err);

/* By name, without temporary ones. */
int nnt_store_dataset_list(nnt_store *store, uid_t owner, nnt_region *region,
                           nnt_stored_dataset **out, size_t *count, nnt_error *err);

/* Gives the caller a read-only descriptor for nnt_record_read(), which stays readable even if the
 * dataset is removed. A job needs sample_view.h, which says where the samples are. */
int nnt_store_dataset_open(nnt_store *store, uid_t owner, uint64_t id, int *fd, nnt_error *err);

/* Removing. Each of these erases the bytes too. */

/* Fails with -EBUSY while an unfinished run uses it. */
int nnt_store_dataset_remove(nnt_store *store, uid_t owner, const char *name, nnt_error *err);

/* Changes the caps, and drops the oldest samples until they are met. */
int nnt_store_dataset_limit(nnt_store *store, uid_t owner, const char *name,
                            const nnt_caps_change *change, nnt_region *region,
                            nnt_stored_dataset *out, nnt_error *err);

/* Skips ids that are gone already. Fails with -ENOENT if one was never given out. */
int nnt_store_dataset_forget(nnt_store *store, uid_t owner, const char *name, const uint64_t *ids,
                             size_t n_ids, nnt_region *region, nnt_stored_dataset *out,
                             nnt_error *err);

/* Drops everyone's samples that are too old, and says when the next will be, or 0 for never. */
int nnt_store_expire_samples(nnt_store *store, uint64_t *wait_ms, nnt_error *err);

/* Call it after opening the store: erases the samples that a crash left removed but in a file. */
int nnt_store_finish_erasures(nnt_store *store, nnt_error *err);

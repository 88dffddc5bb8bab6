/* Datasets: append-only files of records with named, typed fields. */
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
    uint64_t size_bytes; /* Of its file. */
    int64_t created_unix_ms;
    uint64_t last_id; /* Ids count from 1, so this many samples were ever appended. */
} nnt_stored_dataset;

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

/* Takes the next bytes of the records, cut anywhere. Floats must be finite. */
int nnt_dataset_writer_write(nnt_dataset_writer *writer, const void *data, size_t size_bytes,
                             nnt_error *err);

/* Describes the whole dataset in `out`. A temporary one is then held until
 * nnt_store_dataset_release() or a restart, and after that while an unfinished run uses it. */
int nnt_dataset_writer_commit(nnt_dataset_writer *writer, nnt_region *region,
                              nnt_stored_dataset *out, nnt_error *err);

void nnt_store_dataset_release(nnt_store *store, uint64_t id);

/* Reading. */

int nnt_store_dataset_get(nnt_store *store, uid_t owner, const char *name, nnt_region *region,
                          nnt_stored_dataset *out, nnt_error *err);

/* Finds temporary ones too. */
int nnt_store_dataset_get_by_id(nnt_store *store, uid_t owner, uint64_t id, nnt_region *region,
                                nnt_stored_dataset *out, nnt_error *err);

/* By name, without temporary ones. */
int nnt_store_dataset_list(nnt_store *store, uid_t owner, nnt_region *region,
                           nnt_stored_dataset **out, size_t *count, nnt_error *err);

/* Gives the caller a read-only descriptor for nnt_record_read(). The samples committed so far stay
 * readable through it, even if the dataset is removed. */
int nnt_store_dataset_open(nnt_store *store, uid_t owner, uint64_t id, int *fd, nnt_error *err);

/* Fails with -EBUSY while an unfinished run uses it. */
int nnt_store_dataset_remove(nnt_store *store, uid_t owner, const char *name, nnt_error *err);

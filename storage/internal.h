/* What the files of this folder share. */
#pragma once

#include <limits.h>

#include "storage/checkpoints.h"
#include "storage/datasets.h"
#include "storage/db.h"
#include "storage/models.h"
#include "storage/runs.h"

typedef struct {
    uid_t owner;
    uint64_t size_bytes;
} nnt_staged_total;

struct nnt_store {
    char *folder;
    int lock_fd;
    int datasets_fd; /* The folder of record files. */
    int staging_fd;  /* The folder of files that are still being written. */
    int frozen_fd;   /* The folder of frozen weights. */
    uint64_t last_staged;
    int reserve_fd;
    unsigned reserve_borrowers;
    bool reserve_released;
    nnt_db *db;
    nnt_id_set pinned;             /* Checkpoints; `pinned(id)` in SQL. */
    nnt_id_set held;               /* Temporary datasets; `held(id)` in SQL. */
    nnt_id_set copying;            /* Datasets whose files a backup has yet to read. */
    struct nnt_sample_view *views; /* Of the jobs that read datasets. */

    uint64_t quota_bytes;
    nnt_staged_total *staged;
    size_t n_staged;
    size_t staged_capacity;
};

typedef struct {
    uint64_t model;
    uint64_t run;
    uint64_t step;
    bool kept;
    nnt_blob state;
} nnt_checkpoint_label;

/* schema.c */

/* Fails with -EPROTO for that of a newer version. */
int nnt_schema_check_version(uint64_t version, nnt_error *err);

/* Configures the connection, and brings the tables up to this version. */
int nnt_schema_prepare(nnt_db *db, nnt_error *err);

/* names.c */

/* Fails with -ENOENT, suggesting the nearest of the names that `names` selects. */
int nnt_store_fail_unknown(nnt_store *store, const char *kind, const char *name, nnt_sql names,
                           nnt_error *err);

/* shapes.c */

/* Checks a type and a shape, and gives their size. */
int nnt_store_measure(nnt_dtype dtype, const uint64_t *dims, size_t rank, uint64_t *size_bytes,
                      nnt_error *err);

/* Checks a record's fields, and gives the size of each. */
int nnt_fields_measure(const nnt_stored_field *fields, size_t n_fields, size_t *field_bytes,
                       nnt_error *err);

/* Fails unless records with these fields can be appended to the dataset. */
int nnt_fields_check_same(const nnt_stored_dataset *dataset, const nnt_stored_field *fields,
                          size_t n_fields, nnt_error *err);

/* models.c */

int nnt_store_model_find(nnt_store *store, uid_t owner, const char *name, uint64_t *id,
                         nnt_error *err);

/* As nnt_store_model_add(), for a checkpoint that need not be of step 0. */
int nnt_store_model_add_labelled(nnt_store *store, nnt_stored_model *model,
                                 nnt_checkpoint_writer *writer, nnt_checkpoint_label label,
                                 nnt_error *err);

/* In a transaction: makes a checkpoint the model's current one. */
int nnt_store_model_promote(nnt_store *store, uint64_t model, uint64_t checkpoint, nnt_error *err);

/* checkpoints.c */

/* Finds a tensor's row. */
int nnt_store_tensor_find(nnt_store *store, uid_t owner, uint64_t checkpoint, const char *name,
                          uint64_t *id, nnt_error *err);

/* checkpoint_writer.c */

uid_t nnt_checkpoint_writer_owner(const nnt_checkpoint_writer *writer);

/* Has a new writer reuse the tensors of another owner in place of its own. */
void nnt_checkpoint_writer_borrow_from(nnt_checkpoint_writer *writer, uid_t lender);

/* Before a transaction: fails unless the disk has room for what is yet to be stored. */
int nnt_checkpoint_writer_check_room(const nnt_checkpoint_writer *writer, nnt_error *err);

/* In a transaction: stores the rest of the checkpoint, and gives it to its model. */
int nnt_checkpoint_writer_finish(nnt_checkpoint_writer *writer, const nnt_checkpoint_label *label,
                                 uint64_t *id, nnt_error *err);

/* runs.c */

/* Finds a run's model, and whether the run has ended. */
int nnt_store_run_find(nnt_store *store, uid_t owner, uint64_t id, uint64_t *model, bool *ended,
                       nnt_error *err);

/* run_stats.c */

/* In a transaction: stores a run's news, if there is any. */
int nnt_store_run_write_update(nnt_store *store, uint64_t run, const nnt_run_update *update,
                               nnt_error *err);

/* The columns of `runs` that nnt_row_progress() takes. */
#define NNT_PROGRESS_COLUMNS                                                                       \
    "steps, total_steps, epoch, total_epochs, train_loss, train_accuracy, train_samples,"          \
    " step_ms, samples_per_second, peak_rss_bytes, swap_read_bytes, swap_written_bytes,"           \
    " stalled_seconds"

nnt_stored_progress nnt_row_progress(nnt_row *row);

/* retention.c */

/* In a transaction: drops what the model no longer needs to keep. */
int nnt_store_apply_retention(nnt_store *store, uint64_t model, nnt_error *err);

/* Outside a transaction: deletes the checkpoints and temporary datasets that nothing refers to,
 * and gives space back. A failure is only logged, since the next call makes up for it. */
void nnt_store_tidy(nnt_store *store);

/* frozen_files.c */

uint64_t nnt_store_frozen_bytes(const nnt_store *store, uid_t owner);

/* Removes the files of one owner, or with NULL of all. */
void nnt_store_drop_frozen(const nnt_store *store, const uid_t *owner);

/* Moves `name`, which starts empty, on to the next file of a model. Returns false past the last. */
bool nnt_store_next_frozen(const nnt_store *store, uint64_t model, char name[NAME_MAX + 1]);

/* Removes those of models that are gone. */
void nnt_store_collect_frozen(nnt_store *store);

/* quota.c */

/* As nnt_store_check_quota(), but it drops no file of frozen weights to make room. */
int nnt_store_check_quota_as_is(nnt_store *store, uid_t owner, uint64_t size_bytes, nnt_error *err);

/* In the transaction that adds a model: fails with -EDQUOT if the owner now has too many. */
int nnt_store_check_description_quota(nnt_store *store, uid_t owner, nnt_error *err);

/* room.c */

/* What the disk has left, or UINT64_MAX if it does not tell. */
uint64_t nnt_store_free_bytes(const nnt_store *store);

typedef nnt_store *nnt_reserve_loan;
nnt_reserve_loan nnt_store_borrow_reserve(nnt_store *store);
void nnt_store_return_reserve(nnt_reserve_loan *loan);

/* Before a transaction that must work on a full disk: frees the reserve, if space is short, until
 * the scope ends. It is for changes that add next to nothing. Scopes may nest. */
#define NNT_USE_RESERVE(store)                                                                     \
    nnt_reserve_loan nnt_loan __attribute__((cleanup(nnt_store_return_reserve), unused)) =         \
        nnt_store_borrow_reserve(store)

/* datasets.c */

/* Gives the id of a named dataset, or 0. */
int nnt_store_dataset_look_up(nnt_store *store, uid_t owner, const char *name, uint64_t *id,
                              nnt_error *err);

/* Removes the file of a dataset that is gone, unless a backup needs it. */
void nnt_store_unlink_records(nnt_store *store, uint64_t dataset);

/* Deletes the temporary datasets that are neither held nor used by an unfinished run. */
int nnt_store_collect_datasets(nnt_store *store, nnt_error *err);

/* files.c */

/* Every file in the two folders is named by a number. */
typedef struct {
    char text[24];
} nnt_file_name;

nnt_file_name nnt_file_name_of(uint64_t number);

/* Creates a read-write file in the staging folder. */
int nnt_store_create_staged(nnt_store *store, uint64_t *number, int *fd, nnt_error *err);

/* Opens a dataset's file with `flags`. */
int nnt_store_open_records(nnt_store *store, uint64_t dataset, int flags, int *fd, nnt_error *err);

/* Cuts a dataset's file to its committed length, or removes it if there is no such dataset. */
int nnt_store_sweep_records(nnt_store *store, uint64_t dataset, nnt_error *err);

/* Removes the files, and the ends of files, that no commit accounts for. */
int nnt_store_sweep_files(nnt_store *store, nnt_error *err);

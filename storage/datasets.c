/* Finds, opens and removes committed datasets. */
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "storage/damage.h"
#include "storage/samples.h"

#define SELECT_DATASETS                                                                            \
    "SELECT id, name, temporary, samples, record_bytes, size_bytes, created_ms, last_id,"          \
    " first_id, forgotten, max_samples, max_bytes, max_age_ms, base_id, next_base_id"              \
    " FROM datasets"

#define SOURCES_IN_USE "unfinished_runs JOIN run_sources ON run = unfinished_runs.id"

static void read_dataset(nnt_row *row, void *item)
{
    nnt_stored_dataset *dataset = item;
    dataset->id = nnt_row_int(row);
    dataset->name = nnt_row_text(row);
    dataset->temporary = nnt_row_int(row);
    dataset->samples = nnt_row_int(row);
    dataset->record_bytes = (size_t)nnt_row_int(row);
    dataset->size_bytes = nnt_row_int(row);
    dataset->created_unix_ms = (int64_t)nnt_row_int(row);
    dataset->last_id = nnt_row_int(row);
    dataset->first_id = nnt_row_int(row);
    dataset->forgotten = nnt_row_int(row);
    dataset->max_samples = nnt_row_int(row);
    dataset->max_bytes = nnt_row_int(row);
    dataset->max_age_ms = nnt_row_int(row);
    dataset->base_id = nnt_row_int(row);
    dataset->next_base_id = nnt_row_int(row);
}

/* Returns `code`. If that means damage, it adds the dataset and the remedy to `err`. */
static int explain(const char *name, int code, nnt_error *err)
{
    if (code != -EBADMSG || !err)
        return code;
    nnt_error problem = *err;
    return nnt_fail(err, code, "dataset \"%s\" is damaged (%s); " NNT_REMEDY_DATASET, name,
                    problem.message);
}

int nnt_dataset_load(nnt_store *store, uint64_t id, nnt_stored_dataset *out, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    *out = (nnt_stored_dataset){0};
    nnt_sql sql = SQL(SELECT_DATASETS " WHERE id = ?1", SQL_INT(id));
    NNT_TRY(nnt_db_read(store->db, sql, &region, read_dataset, out, err));
    const char *name = NNT_MOVE(out->name);
    if (!out->id)
        return nnt_fail(err, -ENOENT, "no dataset %" PRIu64, id);
    return explain(name, nnt_dataset_verify(store, id, err), err);
}

static void read_field(nnt_row *row, void *item)
{
    nnt_stored_field *field = item;
    field->name = nnt_row_text(row);
    field->is_label = nnt_row_int(row);
    field->dtype = (nnt_dtype)nnt_row_int(row);
    field->rank = nnt_row_dims(row, field->dims);
    field->scale = (float)nnt_row_real(row);
    field->min = nnt_row_real(row);
    field->max = nnt_row_real(row);
}

static int load_fields(nnt_store *store, nnt_stored_dataset *dataset, nnt_region *region,
                       nnt_error *err)
{
    nnt_sql sql = SQL("SELECT name, is_label, dtype, dims, scale, min, max FROM fields"
                      " WHERE dataset = ?1 ORDER BY position",
                      SQL_INT(dataset->id));
    return nnt_db_read_array(store->db, sql, region, read_field, sizeof *dataset->fields,
                             &dataset->fields, &dataset->n_fields, err);
}

int nnt_store_dataset_look_up(nnt_store *store, uid_t owner, const char *name, uint64_t *id,
                              nnt_error *err)
{
    nnt_sql sql = SQL("SELECT id FROM datasets WHERE owner = ?1 AND name = ?2 AND NOT temporary",
                      SQL_INT(owner), SQL_TEXT(name));
    NNT_TRY(nnt_db_integer(store->db, sql, id, err));
    nnt_sql row = SQL("SELECT owner = ?2 AND name = ?3 FROM datasets WHERE id = ?1", SQL_INT(*id),
                      SQL_INT(owner), SQL_TEXT(name));
    return *id ? nnt_store_confirm_index(store, row, err) : 0;
}

static int find(nnt_store *store, uid_t owner, const char *name, uint64_t *id, nnt_error *err)
{
    NNT_TRY(nnt_store_dataset_look_up(store, owner, name, id, err));
    if (*id)
        return 0;
    nnt_sql names =
        SQL("SELECT name FROM datasets WHERE owner = ?1 AND NOT temporary", SQL_INT(owner));
    return nnt_store_fail_unknown(store, "dataset", name, names, err);
}

int nnt_store_dataset_get_by_id(nnt_store *store, uid_t owner, uint64_t id, nnt_region *region,
                                nnt_stored_dataset *out, nnt_error *err)
{
    nnt_stored_dataset dataset = {0};
    nnt_sql sql = SQL(SELECT_DATASETS " WHERE id = ?1 AND owner = ?2", SQL_INT(id), SQL_INT(owner));
    NNT_TRY(nnt_db_read(store->db, sql, region, read_dataset, &dataset, err));
    if (!dataset.id)
        return nnt_fail(err, -ENOENT, "no dataset %" PRIu64, id);
    NNT_TRY(explain(dataset.name, nnt_dataset_verify(store, id, err), err));
    NNT_TRY(load_fields(store, &dataset, region, err));
    *out = dataset;
    return 0;
}

int nnt_store_dataset_get(nnt_store *store, uid_t owner, const char *name, nnt_region *region,
                          nnt_stored_dataset *out, nnt_error *err)
{
    uint64_t id;
    NNT_TRY(find(store, owner, name, &id, err));
    return nnt_store_dataset_get_by_id(store, owner, id, region, out, err);
}

typedef struct {
    const char *dataset;
    nnt_blob message;
} preprocessing_row;

static void read_preprocessing(nnt_row *row, void *item)
{
    preprocessing_row *found = item;
    found->dataset = nnt_row_text(row);
    found->message = nnt_row_blob(row);
}

int nnt_store_dataset_preprocessing(nnt_store *store, uid_t owner, uint64_t id, nnt_region *region,
                                    nnt_blob *out, nnt_error *err)
{
    preprocessing_row found = {0};
    nnt_sql sql = SQL("SELECT name, message FROM datasets LEFT JOIN preprocessings ON id = dataset"
                      " WHERE id = ?1 AND owner = ?2",
                      SQL_INT(id), SQL_INT(owner));
    NNT_TRY(nnt_db_read(store->db, sql, region, read_preprocessing, &found, err));
    if (found.dataset)
        NNT_TRY(explain(found.dataset, nnt_preprocessing_verify(store, id, err), err));
    *out = found.message.size_bytes ? found.message : (nnt_blob){0};
    return 0;
}

int nnt_store_dataset_list(nnt_store *store, uid_t owner, nnt_region *region,
                           nnt_stored_dataset **out, size_t *count, nnt_error *err)
{
    nnt_sql sql =
        SQL(SELECT_DATASETS " WHERE owner = ?1 AND NOT temporary ORDER BY name", SQL_INT(owner));
    NNT_TRY(nnt_db_read_array(store->db, sql, region, read_dataset, sizeof **out, out, count, err));
    for (size_t i = 0; i < *count; i++)
        NNT_TRY(load_fields(store, &(*out)[i], region, err));
    return 0;
}

int nnt_store_dataset_open(nnt_store *store, uid_t owner, uint64_t id, int *fd, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    nnt_stored_dataset dataset;
    NNT_TRY(nnt_store_dataset_get_by_id(store, owner, id, &region, &dataset, err));
    int rc = nnt_store_open_records(store, id, O_RDONLY, fd, err);
    return rc < 0 ? nnt_fail_within(err, rc, "dataset \"%s\"", dataset.name) : 0;
}

void nnt_store_unlink_records(nnt_store *store, uint64_t dataset)
{
    if (!nnt_id_set_has(&store->copying, dataset))
        unlinkat(store->datasets_fd, nnt_file_name_of(dataset).text, 0);
}

/* The row goes first: a file without a row is swept at the next start. It leaves an erasure, of no
 * checkpoint, so that tidying clears the dataset's rows from the free pages and the log. */
static int delete_named(nnt_store *store, uint64_t id, nnt_error *err)
{
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    NNT_TRY(nnt_db_run(store->db, SQL("DELETE FROM datasets WHERE id = ?1", SQL_INT(id)), err));
    NNT_TRY(nnt_db_run(store->db, SQL("REPLACE INTO erasures (checkpoint) VALUES (0)"), err));
    NNT_TRY(nnt_db_commit(store->db, err));
    nnt_store_unlink_records(store, id);
    return 0;
}

int nnt_store_dataset_remove(nnt_store *store, uid_t owner, const char *name, nnt_error *err)
{
    NNT_USE_RESERVE(store);
    uint64_t id;
    uint64_t run;
    NNT_TRY(find(store, owner, name, &id, err));
    nnt_sql busy = SQL("SELECT min(run) FROM " SOURCES_IN_USE " WHERE dataset = ?1", SQL_INT(id));
    NNT_TRY(nnt_db_integer(store->db, busy, &run, err));
    if (run)
        return nnt_fail(err, -EBUSY,
                        "dataset \"%s\" is in use by run %" PRIu64 "; cancel that first", name,
                        run);
    NNT_TRY(delete_named(store, id, err));
    nnt_store_tidy(store);
    return 0;
}

/* Few enough that their deletion fits in what a full disk has in reserve. */
typedef struct {
    uint64_t ids[64];
    size_t count;
} id_batch;

static void read_into_batch(nnt_row *row, void *item)
{
    id_batch *batch = item;
    batch->ids[batch->count++] = nnt_row_int(row);
}

static int delete_temporaries(nnt_store *store, const id_batch *batch, nnt_error *err)
{
    NNT_TRANSACTION(store->db, NNT_DB_LAZY, err);
    for (size_t i = 0; i < batch->count; i++) {
        nnt_sql removal = SQL("DELETE FROM datasets WHERE id = ?1", SQL_INT(batch->ids[i]));
        NNT_TRY(nnt_db_run(store->db, removal, err));
    }
    NNT_TRY(nnt_db_commit(store->db, err));
    for (size_t i = 0; i < batch->count; i++)
        nnt_store_unlink_records(store, batch->ids[i]);
    return 0;
}

int nnt_store_collect_datasets(nnt_store *store, nnt_error *err)
{
    for (;;) {
        id_batch batch = {0};
        nnt_sql unused =
            SQL("SELECT id FROM datasets WHERE temporary AND NOT held(id) AND id NOT IN"
                " (SELECT dataset FROM " SOURCES_IN_USE " WHERE dataset IS NOT NULL)"
                " LIMIT ?1",
                SQL_INT(NNT_COUNT(batch.ids)));
        NNT_TRY(nnt_db_read(store->db, unused, NULL, read_into_batch, &batch, err));
        if (batch.count == 0)
            return 0;
        NNT_TRY(delete_temporaries(store, &batch, err));
    }
}

void nnt_store_dataset_release_all(nnt_store *store, const uint64_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        nnt_id_set_remove(&store->held, ids[i]);
    if (count)
        nnt_store_tidy(store);
}

void nnt_store_dataset_release(nnt_store *store, uint64_t id)
{
    nnt_store_dataset_release_all(store, &id, 1);
}

bool nnt_store_dataset_is_held(nnt_store *store, uint64_t id)
{
    return nnt_id_set_has(&store->held, id);
}

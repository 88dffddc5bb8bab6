/* Reads and manages committed checkpoints. */
#include <inttypes.h>

#include "storage/chunks.h"
#include "storage/damage.h"

static int fail_unknown(uint64_t id, nnt_error *err)
{
    return nnt_fail(err, -ENOENT, "no checkpoint %" PRIu64, id);
}

/* A checkpoint has a creation time once it is committed. */
#define READABLE "checkpoints WHERE id = ?1 AND owner = ?2 AND created_ms IS NOT NULL"

static int check_readable(nnt_store *store, uid_t owner, uint64_t id, nnt_error *err)
{
    uint64_t found;
    nnt_sql sql = SQL("SELECT 1 FROM " READABLE, SQL_INT(id), SQL_INT(owner));
    NNT_TRY(nnt_db_integer(store->db, sql, &found, err));
    return found ? 0 : fail_unknown(id, err);
}

int nnt_store_checkpoint_pin(nnt_store *store, uid_t owner, uint64_t id, nnt_error *err)
{
    NNT_TRY(check_readable(store, owner, id, err));
    return nnt_id_set_add(&store->pinned, id, err);
}

void nnt_store_checkpoint_unpin(nnt_store *store, uint64_t id)
{
    nnt_id_set_remove(&store->pinned, id);
    uint64_t unused = 1;
    nnt_sql sql =
        SQL("SELECT 1 FROM checkpoints WHERE id = ?1 AND model IS NULL AND NOT pinned(id)",
            SQL_INT(id));
    nnt_db_integer(store->db, sql, &unused, NULL);
    if (unused)
        nnt_store_tidy(store);
}

static void read_state(nnt_row *row, void *state)
{
    *(nnt_blob *)state = nnt_row_blob(row);
}

static void read_tensor(nnt_row *row, void *item)
{
    nnt_stored_tensor *tensor = item;
    tensor->name = nnt_row_text(row);
    tensor->dtype = (nnt_dtype)nnt_row_int(row);
    tensor->rank = nnt_row_dims(row, tensor->dims);
}

int nnt_store_checkpoint_manifest(nnt_store *store, uid_t owner, uint64_t id, nnt_region *region,
                                  nnt_manifest *out, nnt_error *err)
{
    nnt_manifest manifest = {0};
    nnt_sql state = SQL("SELECT state FROM " READABLE, SQL_INT(id), SQL_INT(owner));
    int found = nnt_db_read(store->db, state, region, read_state, &manifest.state, err);
    NNT_TRY(found);
    if (!found)
        return fail_unknown(id, err);
    NNT_TRY(nnt_checkpoint_explain(store, id, nnt_manifest_verify(store, id, err), err));

    nnt_sql tensors =
        SQL("SELECT name, dtype, dims FROM tensors WHERE checkpoint = ?1 ORDER BY id", SQL_INT(id));
    NNT_TRY(nnt_db_read_array(store->db, tensors, region, read_tensor, sizeof *manifest.tensors,
                              &manifest.tensors, &manifest.n_tensors, err));
    *out = manifest;
    return 0;
}

int nnt_store_tensor_find(nnt_store *store, uid_t owner, uint64_t checkpoint, const char *name,
                          uint64_t *id, nnt_error *err)
{
    NNT_TRY(check_readable(store, owner, checkpoint, err));
    nnt_sql sql = SQL("SELECT id FROM tensors WHERE checkpoint = ?1 AND name = ?2",
                      SQL_INT(checkpoint), SQL_TEXT(name));
    NNT_TRY(nnt_db_integer(store->db, sql, id, err));
    if (!*id)
        return nnt_fail(err, -ENOENT, "checkpoint %" PRIu64 " has no tensor \"%s\"", checkpoint,
                        name ? name : "");
    return 0;
}

int nnt_store_checkpoint_read_chunk(nnt_store *store, uid_t owner, uint64_t id, const char *tensor,
                                    uint64_t index, void *buffer, size_t *size_bytes,
                                    nnt_error *err)
{
    uint64_t tensor_id;
    NNT_TRY(nnt_store_tensor_find(store, owner, id, tensor, &tensor_id, err));
    int rc = nnt_chunk_get(store->db, tensor_id, index, buffer, size_bytes, err);
    if (rc == -EBADMSG)
        return nnt_checkpoint_explain(store, id, nnt_fail_within(err, rc, "tensor \"%s\"", tensor),
                                      err);
    if (rc < 0)
        return nnt_fail_within(err, rc, "checkpoint %" PRIu64 ", tensor \"%s\"", id, tensor);
    return 0;
}

#define SELECT_CHECKPOINTS                                                                         \
    "SELECT c.id, step, run, (SELECT sum(size_bytes) FROM tensors WHERE checkpoint = c.id),"       \
    " c.created_ms, c.id = m.checkpoint, kept FROM checkpoints c JOIN models m ON m.id = c.model"

static void read_checkpoint(nnt_row *row, void *item)
{
    nnt_stored_checkpoint *checkpoint = item;
    checkpoint->id = nnt_row_int(row);
    checkpoint->step = nnt_row_int(row);
    checkpoint->run = nnt_row_int(row);
    checkpoint->size_bytes = nnt_row_int(row);
    checkpoint->created_unix_ms = (int64_t)nnt_row_int(row);
    checkpoint->current = nnt_row_int(row);
    checkpoint->kept = nnt_row_int(row);
}

int nnt_store_checkpoint_get(nnt_store *store, uid_t owner, uint64_t id, nnt_stored_checkpoint *out,
                             nnt_error *err)
{
    nnt_sql sql =
        SQL(SELECT_CHECKPOINTS " WHERE c.id = ?1 AND c.owner = ?2", SQL_INT(id), SQL_INT(owner));
    int found = nnt_db_read(store->db, sql, NULL, read_checkpoint, out, err);
    NNT_TRY(found);
    return found ? 0 : fail_unknown(id, err);
}

int nnt_store_checkpoint_list(nnt_store *store, uid_t owner, const char *model, nnt_region *region,
                              nnt_stored_checkpoint **out, size_t *count, nnt_error *err)
{
    uint64_t model_id;
    NNT_TRY(nnt_store_model_find(store, owner, model, &model_id, err));
    nnt_sql sql = SQL(SELECT_CHECKPOINTS " WHERE m.id = ?1 ORDER BY c.id", SQL_INT(model_id));
    return nnt_db_read_array(store->db, sql, region, read_checkpoint, sizeof **out, out, count,
                             err);
}

int nnt_store_checkpoint_restore(nnt_store *store, uid_t owner, const char *model, uint64_t id,
                                 nnt_chunk_cursor *cursor, nnt_error *err)
{
    uint64_t model_id;
    uint64_t found;
    NNT_TRY(nnt_store_model_find(store, owner, model, &model_id, err));
    nnt_sql sql = SQL("SELECT 1 FROM checkpoints WHERE id = ?1 AND model = ?2", SQL_INT(id),
                      SQL_INT(model_id));
    NNT_TRY(nnt_db_integer(store->db, sql, &found, err));
    if (!found)
        return nnt_fail(err, -ENOENT, "model \"%s\" has no checkpoint %" PRIu64, model, id);
    int more = nnt_checkpoint_verify_some(store, id, cursor, err);
    if (more)
        return nnt_checkpoint_explain(store, id, more, err);

    NNT_USE_RESERVE(store);
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    NNT_TRY(nnt_store_model_promote(store, model_id, id, err));
    NNT_TRY(nnt_store_apply_retention(store, model_id, err));
    return nnt_db_commit(store->db, err);
}

static int check_removable(nnt_store *store, uid_t owner, uint64_t id, nnt_error *err)
{
    nnt_stored_checkpoint checkpoint;
    NNT_TRY(nnt_store_checkpoint_get(store, owner, id, &checkpoint, err));
    if (checkpoint.current)
        return nnt_fail(err, -EBUSY,
                        "checkpoint %" PRIu64 " is its model's current one; restore another first",
                        id);

    uint64_t run;
    nnt_sql sql = SQL("SELECT id FROM unfinished_runs WHERE ?1 IN (checkpoint, best_checkpoint)",
                      SQL_INT(id));
    NNT_TRY(nnt_db_integer(store->db, sql, &run, err));
    if (run)
        return nnt_fail(
            err, -EBUSY,
            "checkpoint %" PRIu64 " is the latest or best of the unfinished run %" PRIu64, id, run);
    return 0;
}

int nnt_store_checkpoint_remove(nnt_store *store, uid_t owner, uint64_t id, nnt_error *err)
{
    NNT_USE_RESERVE(store);
    nnt_db *db = store->db;
    NNT_TRANSACTION(db, NNT_DB_DURABLE, err);
    NNT_TRY(check_removable(store, owner, id, err));
    NNT_TRY(nnt_db_run(db, SQL("INSERT OR IGNORE INTO erasures VALUES (?1)", SQL_INT(id)), err));
    nnt_sql hide = SQL("UPDATE checkpoints SET model = NULL WHERE id = ?1", SQL_INT(id));
    NNT_TRY(nnt_db_run(db, hide, err));
    NNT_TRY(nnt_db_commit(db, err));
    nnt_store_tidy(store);
    return 0;
}

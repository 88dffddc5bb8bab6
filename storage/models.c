/* Adds, finds and removes models. */
#include "storage/models.h"

#include <inttypes.h>

#include "base/clock.h"
#include "storage/checksums.h"
#include "storage/damage.h"

static int look_up(nnt_store *store, uid_t owner, const char *name, uint64_t *id, nnt_error *err)
{
    nnt_sql sql =
        SQL("SELECT id FROM models WHERE owner = ?1 AND name = ?2", SQL_INT(owner), SQL_TEXT(name));
    NNT_TRY(nnt_db_integer(store->db, sql, id, err));
    nnt_sql row = SQL("SELECT owner = ?2 AND name = ?3 FROM models WHERE id = ?1", SQL_INT(*id),
                      SQL_INT(owner), SQL_TEXT(name));
    return *id ? nnt_store_confirm_index(store, row, err) : 0;
}

static const char *kind_of(uid_t owner)
{
    return owner == NNT_STORE_EVERYONE ? "published model" : "model";
}

int nnt_store_model_find(nnt_store *store, uid_t owner, const char *name, uint64_t *id,
                         nnt_error *err)
{
    NNT_TRY(look_up(store, owner, name, id, err));
    if (*id)
        return 0;
    nnt_sql names = SQL("SELECT name FROM models WHERE owner = ?1", SQL_INT(owner));
    return nnt_store_fail_unknown(store, kind_of(owner), name, names, err);
}

int nnt_store_model_check_new(nnt_store *store, uid_t owner, const char *name, nnt_error *err)
{
    uint64_t id;
    NNT_TRY(nnt_store_check_name("model", name, err));
    NNT_TRY(look_up(store, owner, name, &id, err));
    return id ? nnt_fail(err, -EEXIST, "a %s named \"%s\" already exists", kind_of(owner), name)
              : 0;
}

int nnt_store_model_promote(nnt_store *store, uint64_t model, uint64_t checkpoint, nnt_error *err)
{
    /* Promotions are counted, not timed, since a device's clock may jump. */
    nnt_sql count = SQL("UPDATE checkpoints SET promotion ="
                        " (SELECT ifnull(max(promotion), 0) + 1 FROM checkpoints WHERE model = ?1)"
                        " WHERE id = ?2",
                        SQL_INT(model), SQL_INT(checkpoint));
    NNT_TRY(nnt_db_run(store->db, count, err));
    nnt_sql point =
        SQL("UPDATE models SET checkpoint = ?2 WHERE id = ?1", SQL_INT(model), SQL_INT(checkpoint));
    return nnt_db_run(store->db, point, err);
}

int nnt_store_model_add_labelled(nnt_store *store, nnt_stored_model *model,
                                 nnt_checkpoint_writer *writer, nnt_checkpoint_label label,
                                 nnt_error *err)
{
    NNT_TRY(nnt_checkpoint_writer_check_room(writer, err));
    uid_t owner = nnt_checkpoint_writer_owner(writer);
    nnt_stored_model added = *model;
    added.created_unix_ms = nnt_clock_unix_ms();

    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    NNT_TRY(nnt_store_model_check_new(store, owner, added.name, err));
    nnt_sql sql =
        SQL("INSERT INTO models (owner, name, parameters, created_ms, summary, description)"
            " VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            SQL_INT(owner), SQL_TEXT(added.name), SQL_INT(added.parameters),
            SQL_INT(added.created_unix_ms), SQL_BLOB(added.summary), SQL_BLOB(added.description));
    NNT_TRY(nnt_db_insert(store->db, sql, &added.id, err));
    nnt_sql sum =
        SQL("UPDATE models SET checksum = " NNT_MODEL_CHECKSUM " WHERE id = ?1", SQL_INT(added.id));
    NNT_TRY(nnt_db_run(store->db, sum, err));
    NNT_TRY(nnt_store_check_description_quota(store, owner, err));
    label.model = added.id;
    NNT_TRY(nnt_checkpoint_writer_finish(writer, &label, &added.checkpoint, err));
    NNT_TRY(nnt_store_model_promote(store, added.id, added.checkpoint, err));
    NNT_TRY(nnt_db_commit(store->db, err));
    *model = added;
    return 0;
}

int nnt_store_model_add(nnt_store *store, nnt_stored_model *model, nnt_checkpoint_writer *writer,
                        nnt_blob state, nnt_error *err)
{
    return nnt_store_model_add_labelled(store, model, writer,
                                        (nnt_checkpoint_label){.state = state}, err);
}

#define MODEL_COLUMNS "id, name, checkpoint, parameters, created_ms"

static void read_brief_model(nnt_row *row, void *item)
{
    nnt_stored_model *model = item;
    model->id = nnt_row_int(row);
    model->name = nnt_row_text(row);
    model->checkpoint = nnt_row_int(row);
    model->parameters = nnt_row_int(row);
    model->created_unix_ms = (int64_t)nnt_row_int(row);
}

static void read_whole_model(nnt_row *row, void *item)
{
    nnt_stored_model *model = item;
    read_brief_model(row, model);
    model->summary = nnt_row_blob(row);
    model->description = nnt_row_blob(row);
}

static int verify(nnt_store *store, uid_t owner, const char *name, uint64_t id, nnt_error *err)
{
    nnt_error why;
    const char *remedy = NNT_REMEDY_MODEL;
    int rc = nnt_model_verify(store, id, &why);
    if (rc == 0) {
        remedy = NNT_REMEDY_CURRENT;
        rc = nnt_model_verify_current(store, id, &why);
    }
    if (rc == -EBADMSG)
        return nnt_fail(err, rc, "%s \"%s\" is damaged (%s); %s", kind_of(owner), name, why.message,
                        remedy);
    return rc < 0 ? nnt_fail(err, rc, "%s", why.message) : 0;
}

int nnt_store_model_get(nnt_store *store, uid_t owner, const char *name, nnt_region *region,
                        nnt_stored_model *out, nnt_error *err)
{
    uint64_t id;
    NNT_TRY(nnt_store_model_find(store, owner, name, &id, err));
    NNT_TRY(verify(store, owner, name, id, err));
    nnt_sql sql = SQL("SELECT " MODEL_COLUMNS ", summary, description FROM models WHERE id = ?1",
                      SQL_INT(id));
    NNT_TRY(nnt_db_read(store->db, sql, region, read_whole_model, out, err));
    return 0;
}

int nnt_store_model_list(nnt_store *store, uid_t owner, nnt_region *region, nnt_stored_model **out,
                         size_t *count, nnt_error *err)
{
    nnt_sql sql =
        SQL("SELECT " MODEL_COLUMNS " FROM models WHERE owner = ?1 ORDER BY name", SQL_INT(owner));
    return nnt_db_read_array(store->db, sql, region, read_brief_model, sizeof **out, out, count,
                             err);
}

int nnt_store_model_remove(nnt_store *store, uid_t owner, const char *name, nnt_error *err)
{
    NNT_USE_RESERVE(store);
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    uint64_t id;
    uint64_t run;
    NNT_TRY(nnt_store_model_find(store, owner, name, &id, err));
    nnt_sql busy = SQL("SELECT min(id) FROM unfinished_runs WHERE model = ?1", SQL_INT(id));
    NNT_TRY(nnt_db_integer(store->db, busy, &run, err));
    if (run)
        return nnt_fail(err, -EBUSY, "model \"%s\" is in use by run %" PRIu64 "; cancel that first",
                        name, run);

    NNT_TRY(nnt_db_run(store->db, SQL("DELETE FROM models WHERE id = ?1", SQL_INT(id)), err));
    /* Its checkpoints now have no model, like any that it retired while they were pinned. */
    nnt_sql erase = SQL("INSERT OR IGNORE INTO erasures"
                        " SELECT id FROM checkpoints WHERE model IS NULL AND owner = ?1",
                        SQL_INT(owner));
    NNT_TRY(nnt_db_run(store->db, erase, err));
    NNT_TRY(nnt_db_commit(store->db, err));
    nnt_store_tidy(store);
    return 0;
}

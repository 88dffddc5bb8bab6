/* Verifies rows and checkpoints, and words what to do about those that are damaged. */
#include "storage/damage.h"

#include <inttypes.h>

#include "storage/checksums.h"
#include "storage/chunks.h"

enum {
    /* A small chunk costs about as much as reading this. */
    LEAST_CHUNK_COST_BYTES = 16 << 10,
    SLICE_BYTES = 1 << 20,
    /* Others wait while a refusal is worded, so it looks no further for a good checkpoint. */
    MOST_SLICES_FOR_A_REMEDY = 8,
};

static int expect(nnt_store *store, nnt_sql is_intact, const char *problem, nnt_error *err)
{
    uint64_t intact;
    NNT_TRY(nnt_db_integer(store->db, is_intact, &intact, err));
    return intact ? 0 : nnt_fail(err, -EBADMSG, "%s", problem);
}

int nnt_store_confirm_index(nnt_store *store, nnt_sql is_sought, nnt_error *err)
{
    return expect(store, is_sought,
                  "the database is damaged: its index of names is wrong; " NNT_REMEDY_BACKUP, err);
}

int nnt_model_verify(nnt_store *store, uint64_t id, nnt_error *err)
{
    nnt_sql sql =
        SQL("SELECT checksum = " NNT_MODEL_CHECKSUM " FROM models WHERE id = ?1", SQL_INT(id));
    return expect(store, sql, "the checksum of its description is wrong", err);
}

int nnt_model_verify_current(nnt_store *store, uint64_t id, nnt_error *err)
{
    nnt_sql sql = SQL("SELECT checkpoint = (SELECT id FROM checkpoints WHERE model = ?1"
                      " ORDER BY promotion DESC LIMIT 1) FROM models WHERE id = ?1",
                      SQL_INT(id));
    return expect(store, sql, "it is not certain which checkpoint is current", err);
}

int nnt_manifest_verify(nnt_store *store, uint64_t checkpoint, nnt_error *err)
{
    nnt_sql sql =
        SQL("SELECT checksum = " NNT_CHECKPOINT_CHECKSUM " FROM checkpoints WHERE id = ?1",
            SQL_INT(checkpoint));
    return expect(store, sql, "the checksum of its state and list of tensors is wrong", err);
}

int nnt_dataset_verify(nnt_store *store, uint64_t id, nnt_error *err)
{
    nnt_sql sql = SQL("SELECT checksum = " NNT_DATASET_CHECKSUM
                      " AND samples = last_id + 1 - first_id - (SELECT total(g.last_id + 1 -"
                      "  g.first_id) FROM sample_gaps g WHERE dataset = ?1)"
                      " FROM datasets WHERE id = ?1",
                      SQL_INT(id));
    return expect(store, sql, "the checksum of its fields and counts is wrong", err);
}

int nnt_preprocessing_verify(nnt_store *store, uint64_t dataset, nnt_error *err)
{
    nnt_sql sql = SQL("SELECT preprocessing_checksum = " NNT_PREPROCESSING_CHECKSUM
                      " FROM datasets WHERE id = ?1",
                      SQL_INT(dataset));
    return expect(store, sql, "the checksum of its preprocessing is wrong", err);
}

typedef struct {
    uint64_t id;
    const char *name;
    uint64_t size_bytes;
} tensor_row;

static void read_tensor(nnt_row *row, void *item)
{
    tensor_row *tensor = item;
    tensor->id = nnt_row_int(row);
    tensor->name = nnt_row_text(row);
    tensor->size_bytes = nnt_row_int(row);
}

/* Returns 0 past the last tensor. */
static int verify_next_chunk(nnt_store *store, uint64_t id, nnt_chunk_cursor *cursor,
                             size_t *size_bytes, nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    tensor_row tensor = {0};
    /* Searching goes through all the checkpoint's tensors, so it is only for a gap in their ids. */
    nnt_sql sql = SQL("SELECT id, name, size_bytes FROM tensors WHERE id = ifnull("
                      " (SELECT id FROM tensors WHERE id = ?2 AND +checkpoint = ?1),"
                      " (SELECT min(+id) FROM tensors WHERE checkpoint = ?1 AND +id >= ?2))",
                      SQL_INT(id), SQL_INT(cursor->tensor));
    int found = nnt_db_read(store->db, sql, &region, read_tensor, &tensor, err);
    if (found <= 0)
        return found;
    cursor->tensor = tensor.id;
    if (tensor.size_bytes) {
        int rc = nnt_chunk_get(store->db, tensor.id, cursor->position, NULL, size_bytes, err);
        if (rc == -ERANGE)
            rc = nnt_fail(err, -EBADMSG, "chunk %" PRIu64 " is missing", cursor->position);
        if (rc < 0)
            return nnt_fail_within(err, rc, "tensor \"%s\"", tensor.name);
    }
    if (++cursor->position * NNT_STORE_CHUNK_BYTES >= tensor.size_bytes)
        *cursor = (nnt_chunk_cursor){.tensor = tensor.id + 1};
    return 1;
}

int nnt_checkpoint_verify_some(nnt_store *store, uint64_t id, nnt_chunk_cursor *cursor,
                               nnt_error *err)
{
    nnt_sql is_there = SQL("SELECT 1 FROM checkpoints WHERE id = ?1", SQL_INT(id));
    NNT_TRY(cursor->tensor ? expect(store, is_there, "it is gone", err)
                           : nnt_manifest_verify(store, id, err));
    int more = 1;
    for (size_t done = 0; more > 0 && done < SLICE_BYTES;) {
        size_t size_bytes = 0;
        more = verify_next_chunk(store, id, cursor, &size_bytes, err);
        done += size_bytes + LEAST_CHUNK_COST_BYTES;
    }
    return more;
}

nnt_error nnt_checkpoint_remedy(uint64_t id, const char *model, bool current, uint64_t good)
{
    nnt_error remedy;
    if (!current)
        nnt_error_set(&remedy, -EBADMSG, "remove it: nntctl checkpoint rm %" PRIu64, id);
    else if (good)
        nnt_error_set(&remedy, -EBADMSG,
                      "restore checkpoint %" PRIu64 ", which is good: nntctl checkpoint restore %s"
                      " %" PRIu64,
                      good, model, good);
    else
        nnt_error_set(&remedy, -EBADMSG, "the model has no good checkpoint, so " NNT_REMEDY_MODEL);
    return remedy;
}

static uint64_t nth_replacement(nnt_store *store, uint64_t model, uint64_t damaged, uint64_t n)
{
    uint64_t id = 0;
    nnt_sql sql = SQL("SELECT id FROM checkpoints WHERE model = ?1 AND id != ?2"
                      " ORDER BY " NNT_BEST_REPLACEMENT_FIRST " LIMIT 1 OFFSET ?3",
                      SQL_INT(model), SQL_INT(damaged), SQL_INT(n));
    nnt_db_integer(store->db, sql, &id, NULL);
    return id;
}

static nnt_error remedy_for_current(nnt_store *store, uint64_t model, const char *name,
                                    uint64_t damaged)
{
    static const nnt_error unknown = {-EBADMSG, "nntctl check looks for a good one to restore"};
    uint64_t tried = 0;
    nnt_chunk_cursor cursor = {0};
    for (int slices = 0; slices < MOST_SLICES_FOR_A_REMEDY; slices++) {
        uint64_t id = nth_replacement(store, model, damaged, tried);
        int more = id ? nnt_checkpoint_verify_some(store, id, &cursor, NULL) : 0;
        if (more == 0)
            return nnt_checkpoint_remedy(damaged, name, true, id);
        if (more < 0) {
            tried++;
            cursor = (nnt_chunk_cursor){0};
        }
    }
    return unknown;
}

typedef struct {
    uint64_t id;
    const char *name;
    uint64_t current;
} model_row;

static void read_model(nnt_row *row, void *item)
{
    model_row *model = item;
    model->id = nnt_row_int(row);
    model->name = nnt_row_text(row);
    model->current = nnt_row_int(row);
}

int nnt_checkpoint_explain(nnt_store *store, uint64_t id, int code, nnt_error *err)
{
    if (code != -EBADMSG || !err)
        return code;
    NNT_AUTO_REGION region = {0};
    model_row model = {0};
    nnt_sql sql = SQL("SELECT id, name, checkpoint FROM models"
                      " WHERE id = (SELECT model FROM checkpoints WHERE id = ?1)",
                      SQL_INT(id));
    if (nnt_db_read(store->db, sql, &region, read_model, &model, NULL) <= 0)
        return nnt_fail_within(err, code, "checkpoint %" PRIu64 " is damaged", id);

    nnt_error remedy = model.current == id ? remedy_for_current(store, model.id, model.name, id)
                                           : nnt_checkpoint_remedy(id, model.name, false, 0);
    nnt_error problem = *err;
    return nnt_fail(err, code, "checkpoint %" PRIu64 " of model \"%s\" is damaged (%s); %s", id,
                    model.name, problem.message, remedy.message);
}

/* Stores and verifies chunks. A trigger in the schema deletes one with its last reference. */
#include "storage/chunks.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "storage/checkpoints.h"

static XXH128_canonical_t hash_of(nnt_blob data)
{
    XXH128_canonical_t hash;
    XXH128_canonicalFromHash(&hash, XXH3_128bits(data.data, data.size_bytes));
    return hash;
}

/* Among the chunks that the owner got by copying a published model. No other chunk of another owner
 * is looked for, or the space that a checkpoint takes would tell what others have. The hash is not
 * a cryptographic one, so the bytes are compared, and they are never repaired from here. */
static int find_borrowed(nnt_db *db, uid_t owner, nnt_blob key, nnt_blob data, uint64_t *id,
                         nnt_error *err)
{
    nnt_sql sql =
        SQL("SELECT k.id FROM publishers p CROSS JOIN chunks k"
            " WHERE k.owner = p.owner AND hash = ?2 AND EXISTS"
            " (SELECT 1 FROM tensor_chunks JOIN tensors t ON t.id = tensor"
            "  JOIN checkpoints c ON c.id = t.checkpoint WHERE chunk = k.id AND c.owner = ?1)"
            " AND data = ?3",
            SQL_INT(owner), SQL_BLOB(key), SQL_BLOB(data));
    return nnt_db_integer(db, sql, id, err);
}

static int find_indexed(nnt_db *db, uid_t owner, nnt_blob key, uint64_t *id, nnt_error *err)
{
    nnt_sql sql =
        SQL("SELECT id FROM chunks WHERE owner = ?1 AND hash = ?2", SQL_INT(owner), SQL_BLOB(key));
    return nnt_db_integer(db, sql, id, err);
}

/* If the index and its row disagree, either may be the damaged one, and the data tells which. */
static int find_own(nnt_db *db, uid_t owner, nnt_blob key, nnt_blob data, uint64_t *id,
                    nnt_error *err)
{
    NNT_TRY(find_indexed(db, owner, key, id, err));
    if (!*id)
        return 0;
    uint64_t agree;
    nnt_sql row = SQL("SELECT owner = ?2 AND hash = ?3 FROM chunks WHERE id = ?1", SQL_INT(*id),
                      SQL_INT(owner), SQL_BLOB(key));
    NNT_TRY(nnt_db_integer(db, row, &agree, err));
    if (agree)
        return 0;
    NNT_TRY(nnt_db_script(db, "REINDEX chunks", err));
    nnt_sql repair = SQL("UPDATE OR IGNORE chunks SET hash = ?2 WHERE id = ?1 AND data = ?3",
                         SQL_INT(*id), SQL_BLOB(key), SQL_BLOB(data));
    NNT_TRY(nnt_db_run(db, repair, err));
    return find_indexed(db, owner, key, id, err);
}

static int find_or_add(nnt_db *db, uid_t owner, nnt_blob data, uint64_t *id, nnt_error *err)
{
    XXH128_canonical_t hash = hash_of(data);
    nnt_blob key = {&hash, sizeof hash};
    NNT_TRY(find_own(db, owner, key, data, id, err));
    if (*id) {
        /* If the stored copy is damaged, a new checkpoint must not inherit that. */
        nnt_sql repair = SQL("UPDATE chunks SET data = ?2 WHERE id = ?1 AND data IS NOT ?2",
                             SQL_INT(*id), SQL_BLOB(data));
        return nnt_db_run(db, repair, err);
    }
    NNT_TRY(find_borrowed(db, owner, key, data, id, err));
    if (*id)
        return 0;
    nnt_sql add = SQL("INSERT INTO chunks (owner, hash, data) VALUES (?1, ?2, ?3)", SQL_INT(owner),
                      SQL_BLOB(key), SQL_BLOB(data));
    NNT_TRY(nnt_db_insert(db, add, id, err));
    return 1;
}

int nnt_chunk_put(nnt_db *db, uid_t owner, uint64_t tensor, uint64_t position, nnt_blob data,
                  nnt_error *err)
{
    uint64_t id;
    int added = find_or_add(db, owner, data, &id, err);
    NNT_TRY(added);
    nnt_sql sql = SQL("INSERT INTO tensor_chunks (tensor, position, chunk) VALUES (?1, ?2, ?3)",
                      SQL_INT(tensor), SQL_INT(position), SQL_INT(id));
    NNT_TRY(nnt_db_run(db, sql, err));
    return added;
}

typedef struct {
    void *buffer;
    size_t size_bytes;
    bool intact;
} verified_chunk;

static void read_chunk(nnt_row *row, void *item)
{
    verified_chunk *chunk = item;
    nnt_blob stored_hash = nnt_row_peek(row);
    nnt_blob data = nnt_row_peek(row);
    XXH128_canonical_t hash = hash_of(data);

    chunk->intact = data.size_bytes <= NNT_STORE_CHUNK_BYTES &&
                    stored_hash.size_bytes == sizeof hash &&
                    memcmp(stored_hash.data, &hash, sizeof hash) == 0;
    if (chunk->intact && chunk->buffer)
        memcpy(chunk->buffer, data.data, data.size_bytes);
    chunk->size_bytes = data.size_bytes;
}

int nnt_chunk_get(nnt_db *db, uint64_t tensor, uint64_t position, void *buffer, size_t *size_bytes,
                  nnt_error *err)
{
    verified_chunk chunk = {.buffer = buffer};
    nnt_sql sql = SQL("SELECT hash, data FROM tensor_chunks JOIN chunks ON id = chunk"
                      " WHERE tensor = ?1 AND position = ?2",
                      SQL_INT(tensor), SQL_INT(position));
    int found = nnt_db_read(db, sql, NULL, read_chunk, &chunk, err);
    NNT_TRY(found);
    if (!found)
        return nnt_fail(err, -ERANGE, "it has no chunk %" PRIu64, position);
    if (!chunk.intact)
        return nnt_fail(err, -EBADMSG, "chunk %" PRIu64 " is damaged: its checksum is wrong",
                        position);
    *size_bytes = chunk.size_bytes;
    return 0;
}

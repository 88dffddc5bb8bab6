/* Keeps each owner within the disk quota. Triggers count chunks, datasets know their size, and
 * staged bytes are counted in memory, since a restart discards them. */
#include <inttypes.h>

#include "storage/internal.h"

enum {
    /* Copies of a model cost no chunks, so their rows have a limit of their own. */
    LEAST_DESCRIPTION_QUOTA_BYTES = 16 << 20,
    ROW_BYTES_PER_MODEL = 8 << 10,
};

void nnt_store_set_quota(nnt_store *store, uint64_t quota_bytes)
{
    store->quota_bytes = quota_bytes;
}

static nnt_staged_total *find_staged(const nnt_store *store, uid_t owner)
{
    for (size_t i = 0; i < store->n_staged; i++) {
        if (store->staged[i].owner == owner)
            return &store->staged[i];
    }
    return NULL;
}

static void read_usage(nnt_row *row, void *item)
{
    nnt_store_usage *usage = item;
    usage->models = nnt_row_int(row);
    usage->datasets = nnt_row_int(row);
    usage->stored_bytes = nnt_row_int(row);
}

int nnt_store_get_usage(nnt_store *store, uid_t owner, nnt_store_usage *out, nnt_error *err)
{
    nnt_sql sql = SQL("SELECT (SELECT count(*) FROM models WHERE owner = ?1),"
                      " (SELECT count(*) FROM datasets WHERE owner = ?1 AND NOT temporary),"
                      " (SELECT total(size_bytes) FROM chunk_totals WHERE owner = ?1)"
                      " + (SELECT total(size_bytes) FROM datasets WHERE owner = ?1)",
                      SQL_INT(owner));
    NNT_TRY(nnt_db_read(store->db, sql, NULL, read_usage, out, err));
    out->stored_bytes += nnt_store_frozen_bytes(store, owner);
    const nnt_staged_total *staged = find_staged(store, owner);
    out->staged_bytes = staged ? staged->size_bytes : 0;
    return 0;
}

static double mebibytes(uint64_t size_bytes)
{
    return (double)size_bytes / (1 << 20);
}

int nnt_store_check_quota_as_is(nnt_store *store, uid_t owner, uint64_t size_bytes, nnt_error *err)
{
    if (!store->quota_bytes)
        return 0;
    nnt_store_usage usage;
    NNT_TRY(nnt_store_get_usage(store, owner, &usage, err));
    uint64_t used_bytes = usage.stored_bytes + usage.staged_bytes;
    if (used_bytes <= store->quota_bytes && size_bytes <= store->quota_bytes - used_bytes)
        return 0;
    return nnt_fail(err, -EDQUOT,
                    "this would exceed your disk quota of %.4g MiB (nntd --user-disk); "
                    "remove a model, checkpoint or dataset",
                    mebibytes(store->quota_bytes));
}

int nnt_store_check_quota(nnt_store *store, uid_t owner, uint64_t size_bytes, nnt_error *err)
{
    if (nnt_store_check_quota_as_is(store, owner, size_bytes, NULL) == 0)
        return 0;
    nnt_store_drop_frozen(store, &owner);
    return nnt_store_check_quota_as_is(store, owner, size_bytes, err);
}

int nnt_store_check_description_quota(nnt_store *store, uid_t owner, nnt_error *err)
{
    if (!store->quota_bytes)
        return 0;
    uint64_t used_bytes;
    nnt_sql sql = SQL("SELECT (SELECT total(length(description) + length(summary) + ?2)"
                      " FROM models WHERE owner = ?1)"
                      " + (SELECT total(length(state)) FROM checkpoints WHERE owner = ?1)"
                      " + (SELECT total(length(message)) FROM preprocessings"
                      " JOIN datasets ON id = dataset WHERE owner = ?1)",
                      SQL_INT(owner), SQL_INT(ROW_BYTES_PER_MODEL));
    NNT_TRY(nnt_db_integer(store->db, sql, &used_bytes, err));
    if (used_bytes <= store->quota_bytes || used_bytes <= LEAST_DESCRIPTION_QUOTA_BYTES)
        return 0;
    return nnt_fail(err, -EDQUOT,
                    "your datasets' and models' descriptions alone exceed your disk quota of "
                    "%.4g MiB (nntd --user-disk); remove a model or dataset",
                    mebibytes(store->quota_bytes));
}

int nnt_store_stage(nnt_store *store, uid_t owner, uint64_t size_bytes, nnt_error *err)
{
    NNT_TRY(nnt_store_check_quota(store, owner, size_bytes, err));
    NNT_TRY(nnt_store_check_room(store, size_bytes, err));
    nnt_staged_total *staged = find_staged(store, owner);
    if (staged) {
        staged->size_bytes += size_bytes;
        return 0;
    }
    if (nnt_reserve(&store->staged, &store->staged_capacity, store->n_staged + 1,
                    sizeof *store->staged) < 0)
        return nnt_fail_memory(err);
    store->staged[store->n_staged++] = (nnt_staged_total){owner, size_bytes};
    return 0;
}

void nnt_store_unstage(nnt_store *store, uid_t owner, uint64_t size_bytes)
{
    nnt_staged_total *staged = find_staged(store, owner);
    if (staged)
        staged->size_bytes -= size_bytes;
}

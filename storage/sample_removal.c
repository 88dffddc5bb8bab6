/* Decides which samples leave a dataset: those over its caps, and those that it is to forget. */
#include <inttypes.h>

#include "base/clock.h"
#include "storage/checksums.h"
#include "storage/samples.h"

/* Appends this close together share the first one's time. A burst then writes one row, and expires
 * in one commit. */
enum {
    ARRIVAL_MS = 250
};

void nnt_sample_gap_read(nnt_row *row, void *item)
{
    nnt_sample_gap *gap = item;
    gap->first_id = nnt_row_int(row);
    gap->last_id = nnt_row_int(row);
}

int nnt_dataset_next_gap(nnt_store *store, const nnt_stored_dataset *dataset, uint64_t from_id,
                         nnt_sample_gap *out, nnt_error *err)
{
    *out = (nnt_sample_gap){dataset->last_id + 1, dataset->last_id + 1};
    nnt_sql sql = SQL("SELECT first_id, last_id FROM sample_gaps"
                      " WHERE dataset = ?1 AND first_id >= ?2 ORDER BY first_id LIMIT 1",
                      SQL_INT(dataset->id), SQL_INT(from_id));
    NNT_TRY(nnt_db_read(store->db, sql, NULL, nnt_sample_gap_read, out, err));
    return 0;
}

static int delete_gap(nnt_store *store, uint64_t dataset, nnt_sample_gap gap, nnt_error *err)
{
    nnt_sql sql = SQL("DELETE FROM sample_gaps WHERE dataset = ?1 AND first_id = ?2",
                      SQL_INT(dataset), SQL_INT(gap.first_id));
    return nnt_db_run(store->db, sql, err);
}

static int change_cap(const char *name, const uint64_t *wanted, uint64_t *cap, nnt_error *err)
{
    if (wanted && *wanted > INT64_MAX)
        return nnt_fail(err, -EINVAL, "%s is %" PRIu64 ", and the limit is %" PRId64, name, *wanted,
                        INT64_MAX);
    if (wanted)
        *cap = *wanted;
    return 0;
}

int nnt_dataset_change_caps(nnt_stored_dataset *dataset, const nnt_caps_change *change,
                            nnt_error *err)
{
    NNT_TRY(change_cap("max_samples", change->max_samples, &dataset->max_samples, err));
    NNT_TRY(change_cap("max_bytes", change->max_bytes, &dataset->max_bytes, err));
    NNT_TRY(change_cap("max_age", change->max_age_ms, &dataset->max_age_ms, err));
    if (nnt_dataset_capacity(dataset) == 0)
        return nnt_fail(err, -EINVAL, "max_bytes is %" PRIu64 ", but one sample takes %" PRIu64,
                        dataset->max_bytes, nnt_dataset_stride(dataset));
    return 0;
}

uint64_t nnt_dataset_capacity(const nnt_stored_dataset *dataset)
{
    uint64_t by_count = dataset->max_samples ? dataset->max_samples : UINT64_MAX;
    uint64_t by_bytes =
        dataset->max_bytes ? dataset->max_bytes / nnt_dataset_stride(dataset) : UINT64_MAX;
    return by_count < by_bytes ? by_count : by_bytes;
}

int nnt_dataset_note_arrival(nnt_store *store, uint64_t dataset, uint64_t first_id, nnt_error *err)
{
    nnt_sql sql =
        SQL("INSERT INTO sample_arrivals SELECT ?1, ?2, ?3 WHERE NOT ifnull("
            " (SELECT ?3 - arrived_ms BETWEEN 0 AND ?4 FROM sample_arrivals"
            "  WHERE dataset = ?1 ORDER BY first_id DESC LIMIT 1), 0)",
            SQL_INT(dataset), SQL_INT(first_id), SQL_INT(nnt_clock_unix_ms()), SQL_INT(ARRIVAL_MS));
    return nnt_db_run(store->db, sql, err);
}

/* Finds the id from which samples are young enough. */
static int find_young(nnt_store *store, const nnt_stored_dataset *dataset, uint64_t *id,
                      nnt_error *err)
{
    *id = dataset->first_id;
    if (!dataset->max_age_ms)
        return 0;
    nnt_sql sql = SQL("SELECT ifnull((SELECT first_id FROM sample_arrivals WHERE dataset = ?1"
                      " AND ?2 - arrived_ms < ?3 ORDER BY first_id LIMIT 1), ?4)",
                      SQL_INT(dataset->id), SQL_INT(nnt_clock_unix_ms()),
                      SQL_INT(dataset->max_age_ms), SQL_INT(dataset->last_id + 1));
    return nnt_db_integer(store->db, sql, id, err);
}

/* Moves `first_id` to the oldest sample that may stay, which also takes it past any gap. */
static int drop_oldest(nnt_store *store, nnt_stored_dataset *dataset, nnt_error *err)
{
    uint64_t capacity = nnt_dataset_capacity(dataset);
    uint64_t young_id;
    NNT_TRY(find_young(store, dataset, &young_id, err));
    for (;;) {
        nnt_sample_gap gap;
        NNT_TRY(nnt_dataset_next_gap(store, dataset, dataset->first_id, &gap, err));
        uint64_t excess = dataset->samples > capacity ? dataset->samples - capacity : 0;
        uint64_t end = dataset->first_id + excess;
        end = end > young_id ? end : young_id;
        end = end < gap.first_id ? end : gap.first_id;
        dataset->samples -= end - dataset->first_id;
        dataset->first_id = end;
        if (end < gap.first_id || end > dataset->last_id)
            return 0;
        dataset->first_id = gap.last_id + 1;
        NNT_TRY(delete_gap(store, dataset->id, gap, err));
    }
}

int nnt_dataset_apply_caps(nnt_store *store, nnt_stored_dataset *dataset, nnt_error *err)
{
    NNT_TRY(drop_oldest(store, dataset, err));
    dataset->size_bytes = dataset->samples * nnt_dataset_stride(dataset);
    /* The last row of an emptied dataset goes too, or new samples might share its time. */
    nnt_sql arrivals =
        SQL("DELETE FROM sample_arrivals WHERE dataset = ?1 AND first_id <"
            " iif(?3, (SELECT max(first_id) FROM sample_arrivals"
            "  WHERE dataset = ?1 AND first_id <= ?2), ?2)",
            SQL_INT(dataset->id), SQL_INT(dataset->first_id), SQL_INT(dataset->samples));
    NNT_TRY(nnt_db_run(store->db, arrivals, err));
    nnt_sql counts = SQL(
        "UPDATE datasets SET samples = ?2, size_bytes = ?3, first_id = ?4,"
        " last_id = ?5, forgotten = ?6, max_samples = ?7, max_bytes = ?8,"
        " max_age_ms = ?9 WHERE id = ?1",
        SQL_INT(dataset->id), SQL_INT(dataset->samples), SQL_INT(dataset->size_bytes),
        SQL_INT(dataset->first_id), SQL_INT(dataset->last_id), SQL_INT(dataset->forgotten),
        SQL_INT(dataset->max_samples), SQL_INT(dataset->max_bytes), SQL_INT(dataset->max_age_ms));
    return nnt_db_run(store->db, counts, err);
}

/* Adds the id to the gaps, joining those on either side of it. */
static int forget_one(nnt_store *store, nnt_stored_dataset *dataset, uint64_t id, nnt_error *err)
{
    if (id < 1 || id > dataset->last_id)
        return nnt_fail(err, -ENOENT, "it never had a sample %" PRIu64 "; ids are 1 to %" PRIu64,
                        id, dataset->last_id);
    nnt_sample_gap before = {0};
    nnt_sql sql = SQL("SELECT first_id, last_id FROM sample_gaps"
                      " WHERE dataset = ?1 AND first_id <= ?2 ORDER BY first_id DESC LIMIT 1",
                      SQL_INT(dataset->id), SQL_INT(id));
    NNT_TRY(nnt_db_read(store->db, sql, NULL, nnt_sample_gap_read, &before, err));
    if (id < dataset->first_id || id <= before.last_id)
        return 0;

    nnt_sample_gap gap = {id, id};
    if (before.first_id && before.last_id + 1 == id)
        gap.first_id = before.first_id;
    nnt_sample_gap after;
    NNT_TRY(nnt_dataset_next_gap(store, dataset, id, &after, err));
    if (id < dataset->last_id && after.first_id == id + 1) {
        gap.last_id = after.last_id;
        NNT_TRY(delete_gap(store, dataset->id, after, err));
    }
    dataset->samples--;
    dataset->forgotten++;
    nnt_sql add = SQL("REPLACE INTO sample_gaps (dataset, first_id, last_id) VALUES (?1, ?2, ?3)",
                      SQL_INT(dataset->id), SQL_INT(gap.first_id), SQL_INT(gap.last_id));
    return nnt_db_run(store->db, add, err);
}

static int commit_removal(nnt_store *store, nnt_stored_dataset *dataset, const uint64_t *ids,
                          size_t n_ids, nnt_error *err)
{
    NNT_USE_RESERVE(store);
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    for (size_t i = 0; i < n_ids; i++)
        NNT_TRY(forget_one(store, dataset, ids[i], err));
    NNT_TRY(nnt_dataset_apply_caps(store, dataset, err));
    return nnt_db_commit(store->db, err);
}

/* What a user asks for erases from the file's start, so asking again makes up for a failure. */
static int remove_samples(nnt_store *store, nnt_stored_dataset *dataset, const uint64_t *ids,
                          size_t n_ids, nnt_error *err)
{
    NNT_TRY(commit_removal(store, dataset, ids, n_ids, err));
    return nnt_dataset_erase_removed(store, dataset, 1, err);
}

int nnt_store_dataset_limit(nnt_store *store, uid_t owner, const char *name,
                            const nnt_caps_change *change, nnt_region *region,
                            nnt_stored_dataset *out, nnt_error *err)
{
    NNT_TRY(nnt_store_dataset_get(store, owner, name, region, out, err));
    int rc = nnt_dataset_change_caps(out, change, err);
    if (rc == 0)
        rc = remove_samples(store, out, NULL, 0, err);
    return rc < 0 ? nnt_fail_within(err, rc, "dataset \"%s\"", name) : 0;
}

int nnt_store_dataset_forget(nnt_store *store, uid_t owner, const char *name, const uint64_t *ids,
                             size_t n_ids, nnt_region *region, nnt_stored_dataset *out,
                             nnt_error *err)
{
    NNT_TRY(nnt_store_dataset_get(store, owner, name, region, out, err));
    int rc = remove_samples(store, out, ids, n_ids, err);
    return rc < 0 ? nnt_fail_within(err, rc, "dataset \"%s\"", name) : 0;
}

int nnt_dataset_expire(nnt_store *store, nnt_stored_dataset *dataset, nnt_error *err)
{
    uint64_t first_id = dataset->first_id;
    uint64_t young_id;
    NNT_TRY(find_young(store, dataset, &young_id, err));
    if (young_id <= first_id)
        return 0;
    NNT_TRY(commit_removal(store, dataset, NULL, 0, err));
    return nnt_dataset_erase_removed(store, dataset, first_id, err);
}

#define AGEING "datasets WHERE max_age_ms AND samples"

int nnt_store_expire_samples(nnt_store *store, uint64_t *wait_ms, nnt_error *err)
{
    for (uint64_t id = 0;;) {
        nnt_sql next = SQL("SELECT min(id) FROM " AGEING " AND id > ?1", SQL_INT(id));
        NNT_TRY(nnt_db_integer(store->db, next, &id, err));
        if (!id)
            break;
        nnt_stored_dataset dataset;
        int rc = nnt_dataset_load(store, id, &dataset, err);
        /* A damaged cap must drop nothing, and must not hold up other datasets. */
        if (rc == -EBADMSG)
            continue;
        NNT_TRY(rc);
        NNT_TRY(nnt_dataset_expire(store, &dataset, err));
    }
    nnt_sql soonest = SQL("SELECT max(1, min(max_age_ms - (?1 - (SELECT arrived_ms"
                          " FROM sample_arrivals WHERE dataset = id ORDER BY first_id LIMIT 1))))"
                          " FROM " AGEING " AND checksum = " NNT_DATASET_CHECKSUM,
                          SQL_INT(nnt_clock_unix_ms()));
    return nnt_db_integer(store->db, soonest, wait_ms, err);
}

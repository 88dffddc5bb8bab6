/* Decides what is kept, so that the disk does not fill.
 *
 * A checkpoint with no model is invisible: it is being written, or was retired or removed. It is
 * deleted once no pin holds it and no run still starts from it. */
#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "storage/internal.h"

/* How many of each a model keeps. */
enum {
    KEPT_PREVIOUSLY_CURRENT = 3,
    KEPT_PER_UNFINISHED_RUN = 2,
    KEPT_OF_STOPPED_RUNS = 2,     /* The last checkpoints of failed or cancelled runs. */
    KEPT_OF_RUNS_WITH_A_BEST = 2, /* Their best and last checkpoints. */
    KEPT_ENDED_RUNS = 100,
};

enum {
    /* 4 MiB, which is also what one step of the vacuum moves. */
    SLACK_PAGES = 512,
    /* The page itself, and with room to spare those that point to it. */
    LOG_BYTES_PER_MOVED_PAGE = 32 << 10,
};

static int retire_checkpoints(nnt_store *store, uint64_t model, nnt_error *err)
{
    nnt_sql sql =
        SQL("UPDATE checkpoints SET model = NULL WHERE model = ?1 AND NOT kept"
            " AND id NOT IN (SELECT id FROM checkpoints WHERE model = ?1 AND promotion IS NOT NULL"
            "  ORDER BY promotion DESC LIMIT 1 + ?2)"
            /* What rolls back the last background promotion. */
            " AND id NOT IN (SELECT previous FROM verdicts v JOIN runs r ON r.id = v.run"
            "  WHERE r.model = ?1 AND promoted ORDER BY r.ending DESC LIMIT 1)"
            " AND id NOT IN (SELECT c.id FROM unfinished_runs r JOIN checkpoints c"
            "  ON c.id IN (SELECT id FROM checkpoints WHERE model = ?1 AND run = r.id"
            "   ORDER BY id DESC LIMIT ?3) WHERE r.model = ?1)"
            " AND id NOT IN (SELECT c.id FROM runs r JOIN checkpoints c ON c.id = r.checkpoint"
            "  WHERE r.model = ?1 AND c.model = ?1 AND r.state IN (?5, ?6)"
            "  ORDER BY r.ending DESC LIMIT ?4)"
            " AND id NOT IN (SELECT c.id FROM runs r JOIN checkpoints c"
            "  ON c.id IN (r.best_checkpoint, r.checkpoint) WHERE r.model = ?1"
            "  AND r.best_checkpoint IS NOT NULL AND (r.ending IS NULL OR r.id IN"
            "   (SELECT id FROM runs WHERE model = ?1 AND best_checkpoint IS NOT NULL"
            "    ORDER BY ending DESC LIMIT ?7)))",
            SQL_INT(model), SQL_INT(KEPT_PREVIOUSLY_CURRENT), SQL_INT(KEPT_PER_UNFINISHED_RUN),
            SQL_INT(KEPT_OF_STOPPED_RUNS), SQL_INT(NNT_STORED_RUN_FAILED),
            SQL_INT(NNT_STORED_RUN_CANCELLED), SQL_INT(KEPT_OF_RUNS_WITH_A_BEST));
    return nnt_db_run(store->db, sql, err);
}

static int forget_old_runs(nnt_store *store, uint64_t model, nnt_error *err)
{
    nnt_sql sql = SQL("DELETE FROM runs WHERE model = ?1"
                      " AND ending <= (SELECT max(ending) FROM runs WHERE model = ?1) - ?2",
                      SQL_INT(model), SQL_INT(KEPT_ENDED_RUNS));
    return nnt_db_run(store->db, sql, err);
}

static int delete_unused_checkpoints(nnt_store *store, nnt_error *err)
{
    nnt_sql sql = SQL("DELETE FROM checkpoints WHERE model IS NULL AND NOT pinned(id) AND id NOT IN"
                      " (SELECT start_checkpoint FROM unfinished_runs WHERE checkpoint IS NULL)");
    return nnt_db_run(store->db, sql, err);
}

int nnt_store_apply_retention(nnt_store *store, uint64_t model, nnt_error *err)
{
    NNT_TRY(forget_old_runs(store, model, err));
    NNT_TRY(retire_checkpoints(store, model, err));
    return delete_unused_checkpoints(store, err);
}

static int collect_checkpoints(nnt_store *store, nnt_error *err)
{
    NNT_TRANSACTION(store->db, NNT_DB_LAZY, err);
    NNT_TRY(delete_unused_checkpoints(store, err));
    return nnt_db_commit(store->db, err);
}

/* Every free page is either overwritten or cut off the file, so its old bytes go with it. Small
 * transactions keep the log short. On a nearly full disk, each makes room for a larger one. */
static int vacuum(nnt_store *store, uint64_t free_pages, nnt_error *err)
{
    for (uint64_t done = 0; done < free_pages;) {
        uint64_t affordable = nnt_store_free_bytes(store) / LOG_BYTES_PER_MOVED_PAGE;
        uint64_t pages = affordable < SLACK_PAGES ? affordable + 1 : SLACK_PAGES;
        char step[64];
        snprintf(step, sizeof step, "PRAGMA incremental_vacuum(%" PRIu64 ")", pages);
        NNT_TRY(nnt_db_script(store->db, step, err));
        if (pages < SLACK_PAGES)
            NNT_TRY(nnt_db_empty_log(store->db, err));
        done += pages;
    }
    return nnt_db_empty_log(store->db, err);
}

#define DUE_ERASURES "erasures WHERE checkpoint NOT IN (SELECT id FROM checkpoints)"

static int forget_erasures(nnt_db *db, nnt_error *err)
{
    NNT_TRANSACTION(db, NNT_DB_LAZY, err);
    NNT_TRY(nnt_db_run(db, SQL("DELETE FROM " DUE_ERASURES), err));
    return nnt_db_commit(db, err);
}

/* Shrinking the file rewrites pages, and the next checkpoint would reuse the free ones at no cost.
 * So it is done only when a user removed something, when most of the file is free, or when the
 * disk is full. */
static int give_space_back(nnt_store *store, nnt_error *err)
{
    nnt_db *db = store->db;
    /* Whoever frees the last one tidies again. */
    if (nnt_db_has_snapshots(db))
        return 0;
    uint64_t erasures;
    uint64_t pages;
    uint64_t free_pages;
    NNT_TRY(nnt_db_integer(db, SQL("SELECT count(*) FROM " DUE_ERASURES), &erasures, err));
    NNT_TRY(nnt_db_integer(db, SQL("PRAGMA page_count"), &pages, err));
    NNT_TRY(nnt_db_integer(db, SQL("PRAGMA freelist_count"), &free_pages, err));

    bool mostly_free = free_pages > SLACK_PAGES && free_pages > pages / 2;
    if (erasures > 0 || mostly_free || store->reserve_released)
        NNT_TRY(vacuum(store, free_pages, err));
    return erasures > 0 ? forget_erasures(db, err) : 0;
}

void nnt_store_tidy(nnt_store *store)
{
    nnt_store_collect_frozen(store);
    NNT_USE_RESERVE(store);
    nnt_error err;
    if (nnt_store_collect_datasets(store, &err) < 0 || collect_checkpoints(store, &err) < 0 ||
        give_space_back(store, &err) < 0)
        nnt_log(NNT_LOG_WARNING, "cannot free unused storage: %s", err.message);
}

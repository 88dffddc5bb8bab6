/* Takes a run back to a checkpoint that is not damaged. */
#include <inttypes.h>

#include "storage/checksums.h"
#include "storage/damage.h"

int nnt_store_run_verify(nnt_store *store, uint64_t id, nnt_error *err)
{
    uint64_t intact;
    nnt_sql sql =
        SQL("SELECT checksum = " NNT_RUN_CHECKSUM " FROM runs WHERE id = ?1", SQL_INT(id));
    NNT_TRY(nnt_db_integer(store->db, sql, &intact, err));
    if (!intact)
        return nnt_fail(err, -EBADMSG,
                        "run %" PRIu64 " is damaged (the checksum of its request is wrong);"
                        " train again",
                        id);
    return 0;
}

/* Returns 1 if it is. */
static int is_damaged(nnt_store *store, uint64_t checkpoint, nnt_error *err)
{
    int rc = checkpoint ? nnt_checkpoint_verify(store, checkpoint, err) : 0;
    return rc == -EBADMSG ? 1 : rc;
}

/* A damaged best checkpoint is made again too, by going back to before it. */
static int find_damaged(nnt_store *store, const nnt_stored_run *run, uint64_t *out, nnt_error *err)
{
    const uint64_t suspects[] = {run->best_checkpoint, run->checkpoint};
    *out = 0;
    for (size_t i = 0; i < NNT_COUNT(suspects) && !*out; i++) {
        int damaged = is_damaged(store, suspects[i], err);
        NNT_TRY(damaged);
        *out = damaged ? suspects[i] : 0;
    }
    return 0;
}

/* Gives 0 if the run has no good checkpoint before that one. */
static int find_good(nnt_store *store, uint64_t run, uint64_t before, uint64_t *out, nnt_error *err)
{
    *out = before;
    for (int damaged = 1; damaged;) {
        nnt_sql sql = SQL("SELECT max(id) FROM checkpoints"
                          " WHERE model = (SELECT model FROM runs WHERE id = ?1) AND run = ?1"
                          " AND id < ?2",
                          SQL_INT(run), SQL_INT(*out));
        NNT_TRY(nnt_db_integer(store->db, sql, out, err));
        damaged = is_damaged(store, *out, err);
        NNT_TRY(damaged);
    }
    return 0;
}

/* What came after the good checkpoint is made again, with the same bits. */
static int go_back(nnt_store *store, uint64_t run, uint64_t good, const char *note, nnt_error *err)
{
    NNT_USE_RESERVE(store);
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    nnt_sql retire = SQL("UPDATE checkpoints SET model = NULL"
                         " WHERE run = ?1 AND id > ?2 AND NOT kept AND promotion IS NULL",
                         SQL_INT(run), SQL_INT(good));
    NNT_TRY(nnt_db_run(store->db, retire, err));
    nnt_sql point = SQL("UPDATE runs SET checkpoint = nullif(?2, 0), recovery = ?3,"
                        " steps = (SELECT step FROM checkpoints WHERE id = ?2), stopped_early = 0,"
                        " best_epoch = iif(best_checkpoint > ?2, NULL, best_epoch),"
                        " best_checkpoint = iif(best_checkpoint > ?2, NULL, best_checkpoint)"
                        " WHERE id = ?1",
                        SQL_INT(run), SQL_INT(good), SQL_TEXT(note));
    NNT_TRY(nnt_db_run(store->db, point, err));
    return nnt_db_commit(store->db, err);
}

int nnt_store_run_fall_back(nnt_store *store, uid_t owner, uint64_t id, nnt_error *note,
                            nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    nnt_stored_run run;
    uint64_t damaged;
    uint64_t good;
    NNT_TRY(nnt_store_run_get(store, owner, id, &region, &run, err));
    NNT_TRY(find_damaged(store, &run, &damaged, err));
    if (!damaged)
        return nnt_fail(err, -ENOENT, "run %" PRIu64 " has no damaged checkpoint", id);
    NNT_TRY(find_good(store, id, damaged, &good, err));
    int rc = good ? 0 : nnt_checkpoint_verify(store, run.start_checkpoint, err);
    if (rc == -EBADMSG)
        return nnt_fail(err, rc,
                        "checkpoint %" PRIu64 " is damaged, and the run has no good one to fall"
                        " back to; train again",
                        damaged);
    NNT_TRY(rc);

    nnt_error_set(note, -EBADMSG,
                  "checkpoint %" PRIu64 " was damaged, so it fell back to %scheckpoint %" PRIu64,
                  damaged, good ? "" : "its start, ", good ? good : run.start_checkpoint);
    return go_back(store, id, good, note->message, err);
}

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

/* Gives 0 if the stage has none. It is looked up for each slice, as a user may have removed it. */
static int find_suspect(nnt_store *store, uint64_t run, const nnt_fallback_search *search,
                        uint64_t *out, nnt_error *err)
{
    const nnt_sql suspects[] = {
        [NNT_SUSPECT_BEST] = SQL("SELECT best_checkpoint FROM runs WHERE id = ?1", SQL_INT(run)),
        [NNT_SUSPECT_LATEST] = SQL("SELECT checkpoint FROM runs WHERE id = ?1", SQL_INT(run)),
        [NNT_SUSPECT_EARLIER] = SQL("SELECT max(id) FROM checkpoints"
                                    " WHERE model = (SELECT model FROM runs WHERE id = ?1)"
                                    " AND run = ?1 AND id < ?2",
                                    SQL_INT(run), SQL_INT(search->before)),
        [NNT_SUSPECT_START] = SQL("SELECT start_checkpoint FROM runs WHERE id = ?1", SQL_INT(run)),
    };
    return nnt_db_integer(store->db, suspects[search->stage], out, err);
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

/* A damaged best checkpoint is made again too, by going back to before it. */
static int on_damaged(nnt_fallback_search *search, nnt_error *err)
{
    if (search->stage == NNT_SUSPECT_START)
        return nnt_fail(err, -EBADMSG,
                        "checkpoint %" PRIu64 " is damaged, and the run has no good one to fall"
                        " back to; train again",
                        search->damaged);
    if (!search->damaged)
        search->damaged = search->suspect;
    search->before = search->suspect;
    search->stage = NNT_SUSPECT_EARLIER;
    return 1;
}

/* For a suspect that is intact, or a stage that has none. */
static int on_cleared(nnt_store *store, uint64_t run, nnt_fallback_search *search, nnt_error *note,
                      nnt_error *err)
{
    if (search->stage == NNT_SUSPECT_BEST) {
        search->stage = NNT_SUSPECT_LATEST;
        return 1;
    }
    if (search->stage == NNT_SUSPECT_LATEST)
        return nnt_fail(err, -ENOENT, "run %" PRIu64 " has no damaged checkpoint", run);
    if (search->stage == NNT_SUSPECT_EARLIER && !search->suspect) {
        search->stage = NNT_SUSPECT_START;
        return 1;
    }
    bool is_start = search->stage == NNT_SUSPECT_START;
    nnt_error_set(note, -EBADMSG,
                  "checkpoint %" PRIu64 " was damaged, so it fell back to %scheckpoint %" PRIu64,
                  search->damaged, is_start ? "its start, " : "", search->suspect);
    return go_back(store, run, is_start ? 0 : search->suspect, note->message, err);
}

int nnt_store_run_fall_back(nnt_store *store, uid_t owner, uint64_t id, nnt_fallback_search *search,
                            nnt_error *note, nnt_error *err)
{
    uint64_t model;
    bool ended;
    uint64_t suspect;
    NNT_TRY(nnt_store_run_find(store, owner, id, &model, &ended, err));
    NNT_TRY(find_suspect(store, id, search, &suspect, err));
    if (suspect != search->suspect)
        search->cursor = (nnt_chunk_cursor){0};
    search->suspect = suspect;

    bool has_none = !suspect && search->stage != NNT_SUSPECT_START;
    int more = has_none ? 0 : nnt_checkpoint_verify_some(store, suspect, &search->cursor, err);
    if (more == -EBADMSG)
        return on_damaged(search, err);
    return more ? more : on_cleared(store, id, search, note, err);
}

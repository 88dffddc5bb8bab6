/* Reads runs. */
#include <inttypes.h>
#include <string.h>

#include "storage/run_stats.h"

static int fail_unknown(uint64_t id, nnt_error *err)
{
    return nnt_fail(err, -ENOENT, "no run %" PRIu64, id);
}

typedef struct {
    uint64_t model;
    bool ended;
} run_standing;

static void read_standing(nnt_row *row, void *item)
{
    run_standing *standing = item;
    standing->model = nnt_row_int(row);
    standing->ended = nnt_row_int(row);
}

int nnt_store_run_find(nnt_store *store, uid_t owner, uint64_t id, uint64_t *model, bool *ended,
                       nnt_error *err)
{
    run_standing standing = {0};
    nnt_sql sql = SQL("SELECT model, ending IS NOT NULL FROM runs r JOIN models m ON m.id = model"
                      " WHERE r.id = ?1 AND owner = ?2",
                      SQL_INT(id), SQL_INT(owner));
    NNT_TRY(nnt_db_read(store->db, sql, NULL, read_standing, &standing, err));
    if (!standing.model)
        return fail_unknown(id, err);
    *model = standing.model;
    *ended = standing.ended;
    return 0;
}

#define SOURCE_COLUMNS(role) role ".dataset, " role ".name, " role ".samples, " role ".selection, "
#define JOIN_SOURCE(role)                                                                          \
    " LEFT JOIN run_sources " role " ON " role ".run = r.id AND " role ".role = '" role "'"

// clang-format off
#define SELECT_RUNS(request)                                                                       \
    "SELECT r.id, m.owner, m.name, r.state, reason, seed, threads, budget_bytes, background,"      \
    " recovery, start_checkpoint,"                                                                 \
    " (SELECT id FROM checkpoints WHERE id = r.checkpoint AND model IS NOT NULL),"                 \
    " (SELECT id FROM checkpoints WHERE id = best_checkpoint AND model IS NOT NULL),"              \
    " best_epoch, keep_best, stopped_early, paused, r.created_ms, ended_ms,"                       \
    " trained_seconds, written_bytes, limit_reached, "                                             \
    SOURCE_COLUMNS("data") SOURCE_COLUMNS("valid") SOURCE_COLUMNS("test") SOURCE_COLUMNS("guard")  \
    NNT_PROGRESS_COLUMNS ", " NNT_VERDICT_COLUMNS ", " request                                     \
    " FROM runs r JOIN models m ON m.id = r.model LEFT JOIN verdicts ON verdicts.run = r.id"       \
    JOIN_SOURCE("data") JOIN_SOURCE("valid") JOIN_SOURCE("test") JOIN_SOURCE("guard")
// clang-format on

static nnt_stored_source read_source(nnt_row *row)
{
    nnt_stored_source source = {0};
    source.dataset = nnt_row_int(row);
    source.name = nnt_row_text(row);
    source.samples = nnt_row_int(row);
    nnt_blob selection = nnt_row_blob(row);
    if (selection.size_bytes < NNT_SELECTION_HEAD_BYTES)
        return source;
    memcpy(&source.selection, selection.data, NNT_SELECTION_HEAD_BYTES);
    source.selection.members = (nnt_blob){(const char *)selection.data + NNT_SELECTION_HEAD_BYTES,
                                          selection.size_bytes - NNT_SELECTION_HEAD_BYTES};
    return source;
}

static void read_run(nnt_row *row, void *item)
{
    nnt_stored_run *run = item;
    run->id = nnt_row_int(row);
    run->owner = (uid_t)nnt_row_int(row);
    run->model = nnt_row_text(row);
    run->state = (nnt_stored_run_state)nnt_row_int(row);
    run->reason = nnt_row_text(row);
    run->seed = nnt_row_int(row);
    run->threads = (uint32_t)nnt_row_int(row);
    run->budget_bytes = nnt_row_int(row);
    run->background = nnt_row_int(row);
    run->recovery = nnt_row_text(row);
    run->start_checkpoint = nnt_row_int(row);
    run->checkpoint = nnt_row_int(row);
    run->best_checkpoint = nnt_row_int(row);
    run->best_epoch = nnt_row_int(row);
    run->keep_best = nnt_row_int(row);
    run->stopped_early = nnt_row_int(row);
    run->paused = nnt_row_int(row);
    run->created_unix_ms = (int64_t)nnt_row_int(row);
    run->ended_unix_ms = (int64_t)nnt_row_int(row);
    run->usage.seconds = nnt_row_real(row);
    run->usage.written_bytes = nnt_row_int(row);
    run->usage.limit_reached = (uint32_t)nnt_row_int(row);
    run->data = read_source(row);
    run->valid = read_source(row);
    run->test = read_source(row);
    run->guard = read_source(row);
    run->progress = nnt_row_progress(row);
    run->verdict = nnt_row_verdict(row);
    run->request = nnt_row_blob(row);
}

int nnt_store_run_get(nnt_store *store, uid_t owner, uint64_t id, nnt_region *region,
                      nnt_stored_run *out, nnt_error *err)
{
    nnt_sql sql = SQL(SELECT_RUNS("request") " WHERE r.id = ?1 AND m.owner = ?2", SQL_INT(id),
                      SQL_INT(owner));
    int found = nnt_db_read(store->db, sql, region, read_run, out, err);
    NNT_TRY(found);
    return found ? 0 : fail_unknown(id, err);
}

int nnt_store_run_list(nnt_store *store, uid_t owner, const char *model, nnt_region *region,
                       nnt_stored_run **out, size_t *count, nnt_error *err)
{
    uint64_t model_id = 0;
    if (model)
        NNT_TRY(nnt_store_model_find(store, owner, model, &model_id, err));
    nnt_sql sql = SQL(SELECT_RUNS("NULL") " WHERE m.owner = ?1 AND ?2 IN (0, m.id) ORDER BY r.id",
                      SQL_INT(owner), SQL_INT(model_id));
    return nnt_db_read_array(store->db, sql, region, read_run, sizeof **out, out, count, err);
}

int nnt_store_run_list_unfinished(nnt_store *store, nnt_region *region, nnt_stored_run **out,
                                  size_t *count, nnt_error *err)
{
    nnt_sql sql = SQL(SELECT_RUNS("request") " WHERE ending IS NULL ORDER BY r.id");
    return nnt_db_read_array(store->db, sql, region, read_run, sizeof **out, out, count, err);
}

/* The life of a run, from queued to ended. */
#include <inttypes.h>

#include <string.h>

#include "base/clock.h"
#include "storage/checksums.h"
#include "storage/run_stats.h"

static int find_unfinished(nnt_store *store, uid_t owner, uint64_t id, uint64_t *model,
                           nnt_error *err)
{
    bool ended;
    NNT_TRY(nnt_store_run_find(store, owner, id, model, &ended, err));
    return ended ? nnt_fail(err, -EALREADY, "run %" PRIu64 " has already ended", id) : 0;
}

static int check_source(nnt_store *store, uid_t owner, const nnt_stored_source *source,
                        nnt_error *err)
{
    NNT_AUTO_REGION region = {0};
    nnt_stored_dataset dataset;
    NNT_TRY(nnt_store_dataset_get_by_id(store, owner, source->dataset, &region, &dataset, err));
    if (source->samples > dataset.samples)
        return nnt_fail(err, -EINVAL, "dataset \"%s\" has %" PRIu64 " samples, not %" PRIu64,
                        dataset.name, dataset.samples, source->samples);
    return 0;
}

static int add_source(nnt_store *store, const nnt_stored_run *run, const char *role,
                      const nnt_stored_source *source, nnt_error *err)
{
    if (source->samples == 0)
        return 0;
    if (source->dataset)
        NNT_TRY(check_source(store, run->owner, source, err));
    nnt_blob members = source->selection.members;
    NNT_AUTO_FREE char *bytes = nnt_malloc(NNT_SELECTION_HEAD_BYTES + members.size_bytes);
    if (!bytes)
        return nnt_fail_memory(err);
    memcpy(bytes, &source->selection, NNT_SELECTION_HEAD_BYTES);
    if (members.size_bytes)
        memcpy(bytes + NNT_SELECTION_HEAD_BYTES, members.data, members.size_bytes);
    nnt_blob selection = {bytes, NNT_SELECTION_HEAD_BYTES + members.size_bytes};
    nnt_sql sql = SQL("INSERT INTO run_sources (run, role, dataset, name, samples, selection)"
                      " VALUES (?1, ?2, nullif(?3, 0), ?4, ?5, ?6)",
                      SQL_INT(run->id), SQL_TEXT(role), SQL_INT(source->dataset),
                      SQL_TEXT(source->name), SQL_INT(source->samples), SQL_BLOB(selection));
    return nnt_db_run(store->db, sql, err);
}

int nnt_store_run_insert(nnt_store *store, nnt_stored_run *run, nnt_error *err)
{
    nnt_stored_run added = *run;
    added.state = NNT_STORED_RUN_QUEUED;
    added.reason = "";
    added.recovery = "";
    added.checkpoint = 0;
    added.best_checkpoint = 0;
    added.best_epoch = 0;
    added.stopped_early = false;
    added.keep_best = false;
    added.paused = false;
    added.usage = (nnt_stored_usage){0};
    added.verdict = (nnt_stored_verdict){0};
    added.progress = (nnt_stored_progress){0};
    added.created_unix_ms = nnt_clock_unix_ms();
    added.ended_unix_ms = 0;

    uint64_t model;
    NNT_TRY(nnt_store_model_find(store, run->owner, run->model, &model, err));
    nnt_sql current = SQL("SELECT checkpoint FROM models WHERE id = ?1", SQL_INT(model));
    NNT_TRY(nnt_db_integer(store->db, current, &added.start_checkpoint, err));
    nnt_sql sql =
        SQL("INSERT INTO runs (model, state, seed, threads, start_checkpoint, created_ms, request,"
            " budget_bytes, background) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
            SQL_INT(model), SQL_INT(added.state), SQL_INT(run->seed), SQL_INT(run->threads),
            SQL_INT(added.start_checkpoint), SQL_INT(added.created_unix_ms), SQL_BLOB(run->request),
            SQL_INT(run->budget_bytes), SQL_INT(run->background));
    NNT_TRY(nnt_db_insert(store->db, sql, &added.id, err));
    NNT_TRY(add_source(store, &added, "data", &run->data, err));
    NNT_TRY(add_source(store, &added, "valid", &run->valid, err));
    NNT_TRY(add_source(store, &added, "test", &run->test, err));
    NNT_TRY(add_source(store, &added, "guard", &run->guard, err));
    nnt_sql sum =
        SQL("UPDATE runs SET checksum = " NNT_RUN_CHECKSUM " WHERE id = ?1", SQL_INT(added.id));
    NNT_TRY(nnt_db_run(store->db, sum, err));
    *run = added;
    return 0;
}

int nnt_store_run_add(nnt_store *store, nnt_stored_run *run, nnt_error *err)
{
    size_t split_bytes =
        run->data.selection.members.size_bytes + run->valid.selection.members.size_bytes;
    NNT_TRY(nnt_store_check_room(store, run->request.size_bytes + split_bytes, err));
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    NNT_TRY(nnt_store_run_insert(store, run, err));
    return nnt_db_commit(store->db, err);
}

int nnt_store_run_update(nnt_store *store, uid_t owner, uint64_t id, const nnt_run_update *update,
                         nnt_error *err)
{
    NNT_TRANSACTION(store->db, NNT_DB_LAZY, err);
    uint64_t model;
    NNT_TRY(find_unfinished(store, owner, id, &model, err));
    NNT_TRY(nnt_store_run_write_update(store, id, update, err));
    return nnt_db_commit(store->db, err);
}

static int point_to(nnt_store *store, uint64_t id, uint64_t checkpoint, const nnt_run_merit *merit,
                    nnt_error *err)
{
    nnt_sql sql =
        SQL("UPDATE runs SET checkpoint = ?2, best_checkpoint = iif(?3, ?2, best_checkpoint),"
            " best_epoch = iif(?3, ?3, best_epoch), keep_best = ?4, stopped_early = ?5"
            " WHERE id = ?1",
            SQL_INT(id), SQL_INT(checkpoint), SQL_INT(merit->best_epoch), SQL_INT(merit->keep_best),
            SQL_INT(merit->stopped_early));
    return nnt_db_run(store->db, sql, err);
}

int nnt_store_run_commit(nnt_store *store, uint64_t id, nnt_checkpoint_writer *writer,
                         const nnt_run_commit *commit, uint64_t *checkpoint, nnt_error *err)
{
    NNT_TRY(nnt_checkpoint_writer_check_room(writer, err));
    nnt_checkpoint_label label = {
        .run = id,
        .step = commit->step,
        .kept = commit->kept,
        .state = commit->state,
    };
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    NNT_TRY(find_unfinished(store, nnt_checkpoint_writer_owner(writer), id, &label.model, err));
    uint64_t added;
    NNT_TRY(nnt_checkpoint_writer_finish(writer, &label, &added, err));
    NNT_TRY(point_to(store, id, added, &commit->merit, err));
    NNT_TRY(nnt_store_run_write_update(store, id, &commit->update, err));
    NNT_TRY(nnt_store_apply_retention(store, label.model, err));
    NNT_TRY(nnt_db_commit(store->db, err));
    *checkpoint = added;
    return 0;
}

static int end_run(nnt_store *store, uint64_t id, uint64_t model, nnt_stored_run_state state,
                   nnt_error *err)
{
    nnt_sql end = SQL("UPDATE runs SET state = ?4, paused = 0, ended_ms = ?3,"
                      " ending = (SELECT ifnull(max(ending), 0) + 1 FROM runs WHERE model = ?2)"
                      " WHERE id = ?1",
                      SQL_INT(id), SQL_INT(model), SQL_INT(nnt_clock_unix_ms()), SQL_INT(state));
    NNT_TRY(nnt_db_run(store->db, end, err));
    nnt_sql drop_members = SQL("UPDATE run_sources SET selection = substr(selection, 1, ?2)"
                               " WHERE run = ?1 AND length(selection) > ?2",
                               SQL_INT(id), SQL_INT(NNT_SELECTION_HEAD_BYTES));
    NNT_TRY(nnt_db_run(store->db, drop_members, err));

    uint64_t checkpoint;
    nnt_sql result =
        SQL("SELECT ifnull(iif(keep_best, best_checkpoint, NULL), checkpoint) FROM runs"
            " WHERE id = ?1 AND NOT background",
            SQL_INT(id));
    NNT_TRY(nnt_db_integer(store->db, result, &checkpoint, err));
    if (state == NNT_STORED_RUN_DONE && checkpoint)
        NNT_TRY(nnt_store_model_promote(store, model, checkpoint, err));
    return nnt_store_apply_retention(store, model, err);
}

static int start_from_current(nnt_store *store, uint64_t id, nnt_error *err)
{
    nnt_sql sql = SQL("UPDATE runs SET start_checkpoint ="
                      " (SELECT checkpoint FROM models WHERE id = runs.model)"
                      " WHERE id = ?1 AND state = ?2",
                      SQL_INT(id), SQL_INT(NNT_STORED_RUN_QUEUED));
    return nnt_db_run(store->db, sql, err);
}

int nnt_store_run_set_state(nnt_store *store, uid_t owner, uint64_t id, nnt_stored_run_state state,
                            const char *reason, const nnt_run_update *update, nnt_error *err)
{
    NNT_USE_RESERVE(store);
    bool ends = state >= NNT_STORED_RUN_DONE;
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    uint64_t model;
    NNT_TRY(find_unfinished(store, owner, id, &model, err));
    if (state == NNT_STORED_RUN_RUNNING)
        NNT_TRY(start_from_current(store, id, err));
    nnt_sql sql = SQL("UPDATE runs SET state = ?2, reason = ?3 WHERE id = ?1", SQL_INT(id),
                      SQL_INT(state), SQL_TEXT(reason));
    NNT_TRY(nnt_db_run(store->db, sql, err));
    NNT_TRY(nnt_store_run_write_update(store, id, update, err));
    if (ends)
        NNT_TRY(end_run(store, id, model, state, err));
    NNT_TRY(nnt_db_commit(store->db, err));
    if (ends)
        nnt_store_tidy(store);
    return 0;
}

static int check_fresh(nnt_store *store, uint64_t model, const nnt_stored_verdict *verdict,
                       nnt_error *err)
{
    uint64_t is_fresh;
    nnt_sql sql = SQL("SELECT 1 FROM models m JOIN checkpoints c ON c.model = m.id"
                      " WHERE m.id = ?1 AND m.checkpoint = ?2 AND c.id = ?3",
                      SQL_INT(model), SQL_INT(verdict->previous.checkpoint),
                      SQL_INT(verdict->result.checkpoint));
    NNT_TRY(nnt_db_integer(store->db, sql, &is_fresh, err));
    return is_fresh ? 0 : nnt_fail(err, -ESTALE, "the weights changed while they were compared");
}

int nnt_store_run_conclude(nnt_store *store, uid_t owner, uint64_t id,
                           const nnt_stored_verdict *verdict, const nnt_run_update *update,
                           nnt_error *err)
{
    NNT_USE_RESERVE(store);
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    uint64_t model;
    NNT_TRY(find_unfinished(store, owner, id, &model, err));
    NNT_TRY(check_fresh(store, model, verdict, err));
    NNT_TRY(nnt_store_run_write_update(store, id, update, err));
    NNT_TRY(nnt_store_run_write_verdict(store, id, verdict, err));
    if (verdict->promoted)
        NNT_TRY(nnt_store_model_promote(store, model, verdict->result.checkpoint, err));
    NNT_TRY(end_run(store, id, model, NNT_STORED_RUN_DONE, err));
    NNT_TRY(nnt_db_commit(store->db, err));
    nnt_store_tidy(store);
    return 0;
}

int nnt_store_run_set_paused(nnt_store *store, uid_t owner, uint64_t id, bool paused,
                             nnt_error *err)
{
    NNT_USE_RESERVE(store);
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    uint64_t model;
    NNT_TRY(find_unfinished(store, owner, id, &model, err));
    nnt_sql sql = SQL("UPDATE runs SET paused = ?2 WHERE id = ?1", SQL_INT(id), SQL_INT(paused));
    NNT_TRY(nnt_db_run(store->db, sql, err));
    return nnt_db_commit(store->db, err);
}

int nnt_store_run_set_budget(nnt_store *store, uid_t owner, uint64_t id, uint64_t budget_bytes,
                             nnt_error *err)
{
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    uint64_t model;
    NNT_TRY(find_unfinished(store, owner, id, &model, err));
    nnt_sql sql =
        SQL("UPDATE runs SET budget_bytes = ?2 WHERE id = ?1", SQL_INT(id), SQL_INT(budget_bytes));
    NNT_TRY(nnt_db_run(store->db, sql, err));
    return nnt_db_commit(store->db, err);
}

int nnt_store_run_discard(nnt_store *store, uid_t owner, uint64_t id, nnt_error *err)
{
    NNT_USE_RESERVE(store);
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    uint64_t model;
    NNT_TRY(find_unfinished(store, owner, id, &model, err));
    NNT_TRY(nnt_db_run(store->db, SQL("DELETE FROM runs WHERE id = ?1", SQL_INT(id)), err));
    NNT_TRY(nnt_store_apply_retention(store, model, err));
    NNT_TRY(nnt_db_commit(store->db, err));
    nnt_store_tidy(store);
    return 0;
}

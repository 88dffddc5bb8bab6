/* A run's figures: its progress, its usage, its verdict, and a row for each epoch. */
#include "storage/run_stats.h"

#include <math.h>

enum {
    KEPT_LATEST_EPOCHS = 5000,
    KEPT_EARLIER_EPOCHS = 5000,
};

/* Three values. Those of an absent score are NULL, so that SQL's aggregates skip them. */
#define SQL_SCORE(score)                                                                           \
    SQL_REAL((score).samples ? (score).loss : NAN),                                                \
        SQL_REAL((score).samples ? (score).accuracy : NAN), SQL_INT((score).samples)

#define EPOCH_COLUMNS                                                                              \
    "epoch, train_loss, train_accuracy, train_samples, valid_loss, valid_accuracy, valid_samples," \
    " test_loss, test_accuracy, test_samples, seconds, learning_rate, steps, peak_rss_bytes"

static int write_progress(nnt_db *db, uint64_t run, const nnt_stored_progress *progress,
                          nnt_error *err)
{
    nnt_sql sql =
        SQL("UPDATE runs SET (" NNT_PROGRESS_COLUMNS ")"
            " = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14) WHERE id = ?1",
            SQL_INT(run), SQL_INT(progress->steps), SQL_INT(progress->total_steps),
            SQL_INT(progress->epoch), SQL_INT(progress->total_epochs), SQL_SCORE(progress->train),
            SQL_REAL(progress->step_ms), SQL_REAL(progress->samples_per_second),
            SQL_INT(progress->peak_rss_bytes), SQL_INT(progress->swap_read_bytes),
            SQL_INT(progress->swap_written_bytes), SQL_REAL(progress->stalled_seconds));
    return nnt_db_run(db, sql, err);
}

static int write_usage(nnt_db *db, uint64_t run, const nnt_stored_usage *usage, nnt_error *err)
{
    nnt_sql sql = SQL("UPDATE runs SET trained_seconds = ?2, written_bytes = ?3, limit_reached = ?4"
                      " WHERE id = ?1",
                      SQL_INT(run), SQL_REAL(usage->seconds), SQL_INT(usage->written_bytes),
                      SQL_INT(usage->limit_reached));
    return nnt_db_run(db, sql, err);
}

static int write_daily_writes(nnt_db *db, const nnt_daily_writes *writes, nnt_error *err)
{
    nnt_sql forget = SQL("DELETE FROM daily_writes WHERE day != ?1", SQL_INT(writes->day));
    NNT_TRY(nnt_db_run(db, forget, err));
    nnt_sql sql = SQL("INSERT INTO daily_writes VALUES (?1, ?2)"
                      " ON CONFLICT DO UPDATE SET size_bytes = max(size_bytes, ?2)",
                      SQL_INT(writes->day), SQL_INT(writes->size_bytes));
    return nnt_db_run(db, sql, err);
}

static void read_daily_writes(nnt_row *row, void *item)
{
    nnt_daily_writes *writes = item;
    writes->day = nnt_row_int(row);
    writes->size_bytes = nnt_row_int(row);
}

int nnt_store_read_daily_writes(nnt_store *store, nnt_daily_writes *out, nnt_error *err)
{
    nnt_daily_writes writes = {0};
    nnt_sql sql = SQL("SELECT day, size_bytes FROM daily_writes");
    NNT_TRY(nnt_db_read(store->db, sql, NULL, read_daily_writes, &writes, err));
    *out = writes;
    return 0;
}

#define SQL_TRIAL(trial)                                                                           \
    SQL_INT((trial).checkpoint), SQL_SCORE((trial).valid), SQL_SCORE((trial).guard)

int nnt_store_run_write_verdict(nnt_store *store, uint64_t run, const nnt_stored_verdict *verdict,
                                nnt_error *err)
{
    nnt_sql sql =
        SQL("INSERT INTO verdicts (run, " NNT_VERDICT_COLUMNS ") VALUES"
            " (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17)",
            SQL_INT(run), SQL_INT(verdict->promoted), SQL_TEXT(verdict->reason),
            SQL_TRIAL(verdict->result), SQL_TRIAL(verdict->previous));
    return nnt_db_run(store->db, sql, err);
}

static int write_epoch(nnt_db *db, uint64_t run, const nnt_stored_epoch *epoch, nnt_error *err)
{
    nnt_sql sql =
        SQL("INSERT OR REPLACE INTO epochs (run, " EPOCH_COLUMNS ")"
            " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)",
            SQL_INT(run), SQL_INT(epoch->epoch), SQL_SCORE(epoch->train), SQL_SCORE(epoch->valid),
            SQL_SCORE(epoch->test), SQL_REAL(epoch->seconds), SQL_REAL(epoch->learning_rate),
            SQL_INT(epoch->steps), SQL_INT(epoch->peak_rss_bytes));
    return nnt_db_run(db, sql, err);
}

/* The stride doubles, so the epochs that one stride keeps are among those that the last kept. */
static int thin_epochs(nnt_db *db, uint64_t run, uint64_t latest, nnt_error *err)
{
    if (latest <= KEPT_LATEST_EPOCHS + KEPT_EARLIER_EPOCHS)
        return 0;
    uint64_t earlier = latest - KEPT_LATEST_EPOCHS;
    uint64_t stride = 2;
    while (earlier / stride > KEPT_EARLIER_EPOCHS)
        stride *= 2;
    nnt_sql sql = SQL("DELETE FROM epochs WHERE run = ?1 AND epoch BETWEEN 2 AND ?2 AND epoch % ?3"
                      " AND epoch IS NOT (SELECT best_epoch FROM runs WHERE id = ?1)",
                      SQL_INT(run), SQL_INT(earlier), SQL_INT(stride));
    return nnt_db_run(db, sql, err);
}

int nnt_store_run_write_update(nnt_store *store, uint64_t run, const nnt_run_update *update,
                               nnt_error *err)
{
    if (!update)
        return 0;
    if (update->progress)
        NNT_TRY(write_progress(store->db, run, update->progress, err));
    if (update->usage)
        NNT_TRY(write_usage(store->db, run, update->usage, err));
    if (update->daily_writes)
        NNT_TRY(write_daily_writes(store->db, update->daily_writes, err));
    for (size_t i = 0; i < update->n_epochs; i++)
        NNT_TRY(write_epoch(store->db, run, &update->epochs[i], err));
    if (update->n_epochs > 0)
        NNT_TRY(thin_epochs(store->db, run, update->epochs[update->n_epochs - 1].epoch, err));
    return 0;
}

static nnt_stored_score read_score(nnt_row *row)
{
    nnt_stored_score score;
    score.loss = nnt_row_real(row);
    score.accuracy = nnt_row_real(row);
    score.samples = nnt_row_int(row);
    return score.samples ? score : (nnt_stored_score){0};
}

static nnt_stored_trial read_trial(nnt_row *row)
{
    nnt_stored_trial trial;
    trial.checkpoint = nnt_row_int(row);
    trial.valid = read_score(row);
    trial.guard = read_score(row);
    return trial;
}

nnt_stored_verdict nnt_row_verdict(nnt_row *row)
{
    nnt_stored_verdict verdict;
    verdict.promoted = nnt_row_int(row);
    verdict.reason = nnt_row_text(row);
    verdict.result = read_trial(row);
    verdict.previous = read_trial(row);
    return verdict;
}

nnt_stored_progress nnt_row_progress(nnt_row *row)
{
    nnt_stored_progress progress;
    progress.steps = nnt_row_int(row);
    progress.total_steps = nnt_row_int(row);
    progress.epoch = nnt_row_int(row);
    progress.total_epochs = nnt_row_int(row);
    progress.train = read_score(row);
    progress.step_ms = nnt_row_real(row);
    progress.samples_per_second = nnt_row_real(row);
    progress.peak_rss_bytes = nnt_row_int(row);
    progress.swap_read_bytes = nnt_row_int(row);
    progress.swap_written_bytes = nnt_row_int(row);
    progress.stalled_seconds = nnt_row_real(row);
    return progress;
}

typedef struct {
    nnt_stored_epoch *epochs;
    size_t count;
} epoch_page;

static void read_epoch(nnt_row *row, void *item)
{
    epoch_page *page = item;
    nnt_stored_epoch *epoch = &page->epochs[page->count++];
    epoch->epoch = nnt_row_int(row);
    epoch->train = read_score(row);
    epoch->valid = read_score(row);
    epoch->test = read_score(row);
    epoch->seconds = nnt_row_real(row);
    epoch->learning_rate = nnt_row_real(row);
    epoch->steps = nnt_row_int(row);
    epoch->peak_rss_bytes = nnt_row_int(row);
}

int nnt_store_run_read_epochs(nnt_store *store, uid_t owner, uint64_t id, uint64_t after,
                              nnt_stored_epoch *epochs, size_t capacity, size_t *count,
                              nnt_error *err)
{
    uint64_t model;
    bool ended;
    NNT_TRY(nnt_store_run_find(store, owner, id, &model, &ended, err));

    epoch_page page = {.epochs = epochs};
    nnt_sql sql = SQL("SELECT " EPOCH_COLUMNS " FROM epochs WHERE run = ?1 AND epoch > ?2"
                      " ORDER BY epoch LIMIT ?3",
                      SQL_INT(id), SQL_INT(after), SQL_INT(capacity));
    NNT_TRY(nnt_db_read(store->db, sql, NULL, read_epoch, &page, err));
    *count = page.count;
    return 0;
}

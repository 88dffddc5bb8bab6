/* Has SQLite fold a run's epochs into one row. */
#include "storage/run_summary.h"

#include "storage/run_stats.h"

static void read_summary(nnt_row *row, void *item)
{
    nnt_stored_run_summary *summary = item;
    summary->request = nnt_row_blob(row);
    summary->epochs = nnt_row_int(row);
    summary->final_loss = nnt_row_real(row);
    summary->final_accuracy = nnt_row_real(row);
    summary->best_loss = nnt_row_real(row);
    summary->best_accuracy = nnt_row_real(row);
}

int nnt_store_run_summarize(nnt_store *store, const nnt_stored_run *run, nnt_region *region,
                            nnt_stored_run_summary *out, nnt_error *err)
{
    nnt_stored_run_summary summary = {.validated = run->valid.samples > 0};
    nnt_sql sql = SQL("WITH scores AS NOT MATERIALIZED (SELECT epoch,"
                      "  iif(?2, valid_loss, train_loss) AS loss,"
                      "  iif(?2, valid_accuracy, train_accuracy) AS accuracy"
                      "  FROM epochs WHERE run = ?1 AND iif(?2, valid_samples, train_samples) > 0)"
                      " SELECT (SELECT request FROM runs WHERE id = ?1),"
                      "  (SELECT max(epoch) FROM epochs WHERE run = ?1),"
                      "  (SELECT loss FROM scores ORDER BY epoch DESC LIMIT 1),"
                      "  (SELECT accuracy FROM scores ORDER BY epoch DESC LIMIT 1),"
                      "  min(loss), max(accuracy) FROM scores",
                      SQL_INT(run->id), SQL_INT(summary.validated));
    NNT_TRY(nnt_db_read(store->db, sql, region, read_summary, &summary, err));
    *out = summary;
    return 0;
}

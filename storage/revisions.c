/* Commits revisions. */
#include "storage/revisions.h"

#include "storage/internal.h"

static int check_model(nnt_store *store, uid_t owner, const nnt_revision *revision, nnt_error *err)
{
    uint64_t current;
    nnt_sql sql = SQL("SELECT checkpoint FROM models WHERE id = ?1 AND owner = ?2",
                      SQL_INT(revision->model_id), SQL_INT(owner));
    NNT_TRY(nnt_db_integer(store->db, sql, &current, err));
    if (!current)
        return nnt_fail(err, -ENOENT, "model \"%s\" was removed meanwhile", revision->model);
    if (revision->replaces && revision->replaces != current)
        return nnt_fail(err, -EAGAIN, "the weights of model \"%s\" changed meanwhile",
                        revision->model);
    return 0;
}

int nnt_store_revise(nnt_store *store, nnt_checkpoint_writer *writer, const nnt_revision *revision,
                     uint64_t *checkpoint, nnt_error *err)
{
    NNT_TRY(nnt_checkpoint_writer_check_room(writer, err));
    nnt_checkpoint_label label = {
        .model = revision->model_id,
        .step = revision->step,
        .kept = !revision->becomes_current,
        .state = revision->state,
    };
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    NNT_TRY(check_model(store, nnt_checkpoint_writer_owner(writer), revision, err));
    uint64_t added;
    NNT_TRY(nnt_checkpoint_writer_finish(writer, &label, &added, err));
    if (revision->becomes_current)
        NNT_TRY(nnt_store_model_promote(store, label.model, added, err));
    NNT_TRY(nnt_store_apply_retention(store, label.model, err));
    NNT_TRY(nnt_db_commit(store->db, err));
    *checkpoint = added;
    return 0;
}

/* Verifies a model's pinned checkpoint, and then gives a new model its tensors. */
#include "storage/model_copy.h"

#include <string.h>

#include "storage/damage.h"

struct nnt_store_copy {
    nnt_store *store;
    uid_t owner;
    uid_t new_owner;
    nnt_region region;
    nnt_stored_model model; /* The original, but for its name. */
    uint64_t step;
    uint64_t pinned;
    nnt_chunk_cursor cursor;
};

int nnt_store_copy_new(nnt_store *store, uid_t owner, const char *from, uid_t new_owner,
                       const char *to, nnt_store_copy **out, nnt_error *err)
{
    NNT_AUTO(nnt_store_copy) copy = nnt_malloc(sizeof *copy);
    if (!copy)
        return nnt_fail_memory(err);
    *copy = (nnt_store_copy){.store = store, .owner = owner, .new_owner = new_owner};
    NNT_TRY(nnt_store_model_get(store, owner, from, &copy->region, &copy->model, err));
    NNT_TRY(nnt_store_model_check_new(store, new_owner, to, err));
    copy->model.name = nnt_region_copy(&copy->region, to, strlen(to) + 1);
    if (!copy->model.name)
        return nnt_fail_memory(err);

    nnt_stored_checkpoint current;
    NNT_TRY(nnt_store_checkpoint_get(store, owner, copy->model.checkpoint, &current, err));
    NNT_TRY(nnt_store_checkpoint_pin(store, owner, current.id, err));
    copy->pinned = current.id;
    copy->step = current.step;
    *out = NNT_MOVE(copy);
    return 0;
}

void nnt_store_copy_free(nnt_store_copy *copy)
{
    if (!copy)
        return;
    if (copy->pinned)
        nnt_store_checkpoint_unpin(copy->store, copy->pinned);
    nnt_region_clear(&copy->region);
    free(copy);
}

static int add_publisher(nnt_store *store, uid_t owner, nnt_error *err)
{
    NNT_TRANSACTION(store->db, NNT_DB_LAZY, err);
    nnt_sql sql = SQL("INSERT OR IGNORE INTO publishers VALUES (?1)", SQL_INT(owner));
    NNT_TRY(nnt_db_run(store->db, sql, err));
    return nnt_db_commit(store->db, err);
}

static int add_copy(nnt_store_copy *copy, nnt_error *err)
{
    nnt_store *store = copy->store;
    nnt_manifest manifest;
    NNT_TRY(nnt_store_checkpoint_manifest(store, copy->owner, copy->pinned, &copy->region,
                                          &manifest, err));
    if (copy->new_owner == NNT_STORE_EVERYONE)
        NNT_TRY(add_publisher(store, copy->owner, err));

    NNT_AUTO(nnt_checkpoint_writer) writer = NULL;
    NNT_TRY(nnt_checkpoint_writer_new(store, copy->new_owner, &writer, err));
    nnt_checkpoint_writer_borrow_from(writer, copy->owner);
    for (size_t i = 0; i < manifest.n_tensors; i++) {
        const char *name = manifest.tensors[i].name;
        NNT_TRY(nnt_checkpoint_writer_reuse_tensor(writer, copy->pinned, name, err));
    }
    nnt_checkpoint_label label = {.step = copy->step, .state = manifest.state};
    return nnt_store_model_add_labelled(store, &copy->model, writer, label, err);
}

int nnt_store_copy_advance(nnt_store_copy *copy, nnt_error *err)
{
    int more = nnt_checkpoint_verify_some(copy->store, copy->pinned, &copy->cursor, err);
    NNT_TRY(nnt_checkpoint_explain(copy->store, copy->pinned, more, err));
    return more ? 1 : add_copy(copy, err);
}

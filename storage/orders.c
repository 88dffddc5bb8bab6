/* Stores standing orders and their decisions. */
#include "storage/orders.h"

#include <assert.h>
#include <inttypes.h>

#include "base/clock.h"
#include "storage/internal.h"

#define ORDER_COLUMNS                                                                              \
    "owner, name, id, created_ms, seen_model, seen_dataset, seen_appended, run, request"
#define DECISION_COLUMNS "outcome, run, checkpoint, replaced, made_ms, details"

static void read_order(nnt_row *row, void *item)
{
    nnt_stored_order *order = item;
    order->owner = (uid_t)nnt_row_int(row);
    order->name = nnt_row_text(row);
    order->id = nnt_row_int(row);
    order->created_unix_ms = (int64_t)nnt_row_int(row);
    order->seen.model = nnt_row_int(row);
    order->seen.dataset = nnt_row_int(row);
    order->seen.appended = nnt_row_int(row);
    order->run = nnt_row_int(row);
    order->request = nnt_row_blob(row);
}

static void read_decision(nnt_row *row, void *item)
{
    nnt_stored_decision *decision = item;
    decision->outcome = (nnt_decision_outcome)nnt_row_int(row);
    decision->run = nnt_row_int(row);
    decision->checkpoint = nnt_row_int(row);
    decision->replaced = nnt_row_int(row);
    decision->unix_ms = (int64_t)nnt_row_int(row);
    decision->details = nnt_row_blob(row);
}

int nnt_store_order_check_new(nnt_store *store, uid_t owner, const char *name, nnt_error *err)
{
    NNT_TRY(nnt_store_check_name("order", name, err));
    uint64_t id;
    nnt_sql same =
        SQL("SELECT id FROM orders WHERE owner = ?1 AND name = ?2", SQL_INT(owner), SQL_TEXT(name));
    NNT_TRY(nnt_db_integer(store->db, same, &id, err));
    if (id)
        return nnt_fail(err, -EEXIST, "an order named \"%s\" already exists", name);

    uint64_t count;
    nnt_sql all = SQL("SELECT count(*) FROM orders WHERE owner = ?1", SQL_INT(owner));
    NNT_TRY(nnt_db_integer(store->db, all, &count, err));
    if (count >= NNT_STORE_MAX_ORDERS)
        return nnt_fail(err, -EDQUOT, "you already have %d orders, which is the limit",
                        NNT_STORE_MAX_ORDERS);
    return 0;
}

int nnt_store_order_add(nnt_store *store, const nnt_stored_order *order, nnt_error *err)
{
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    NNT_TRY(nnt_store_order_check_new(store, order->owner, order->name, err));
    nnt_sql sql =
        SQL("INSERT INTO orders (owner, name, created_ms, request) VALUES (?1, ?2, ?3, ?4)",
            SQL_INT(order->owner), SQL_TEXT(order->name), SQL_INT(nnt_clock_unix_ms()),
            SQL_BLOB(order->request));
    NNT_TRY(nnt_db_run(store->db, sql, err));
    return nnt_db_commit(store->db, err);
}

int nnt_store_order_get(nnt_store *store, uid_t owner, const char *name, nnt_region *region,
                        nnt_stored_order *out, nnt_error *err)
{
    nnt_sql sql = SQL("SELECT " ORDER_COLUMNS " FROM orders WHERE owner = ?1 AND name = ?2",
                      SQL_INT(owner), SQL_TEXT(name));
    int found = nnt_db_read(store->db, sql, region, read_order, out, err);
    if (found != 0)
        return found < 0 ? found : 0;
    nnt_sql names = SQL("SELECT name FROM orders WHERE owner = ?1", SQL_INT(owner));
    return nnt_store_fail_unknown(store, "order", name, names, err);
}

int nnt_store_order_list(nnt_store *store, const uid_t *owner, nnt_region *region,
                         nnt_stored_order **out, size_t *count, nnt_error *err)
{
    nnt_sql sql = SQL("SELECT " ORDER_COLUMNS " FROM orders WHERE ?1 OR owner = ?2 ORDER BY name",
                      SQL_INT(!owner), SQL_INT(owner ? *owner : 0));
    return nnt_db_read_array(store->db, sql, region, read_order, sizeof **out, out, count, err);
}

int nnt_store_order_remove(nnt_store *store, const nnt_stored_order *order, nnt_error *err)
{
    NNT_USE_RESERVE(store);
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    NNT_TRY(
        nnt_db_run(store->db, SQL("DELETE FROM orders WHERE id = ?1", SQL_INT(order->id)), err));
    return nnt_db_commit(store->db, err);
}

int nnt_store_order_start(nnt_store *store, nnt_stored_order *order, nnt_order_mark seen,
                          nnt_stored_run *run, nnt_error *err)
{
    assert(!order->run);
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    NNT_TRY(nnt_store_run_insert(store, run, err));
    nnt_sql sql = SQL("UPDATE orders SET run = ?2, seen_model = ?3, seen_dataset = ?4,"
                      " seen_appended = ?5 WHERE id = ?1",
                      SQL_INT(order->id), SQL_INT(run->id), SQL_INT(seen.model),
                      SQL_INT(seen.dataset), SQL_INT(seen.appended));
    NNT_TRY(nnt_db_run(store->db, sql, err));
    NNT_TRY(nnt_db_commit(store->db, err));
    order->run = run->id;
    order->seen = seen;
    return 0;
}

static int add_decision(nnt_store *store, uint64_t order, const nnt_stored_decision *decision,
                        nnt_error *err)
{
    nnt_sql add = SQL("INSERT INTO decisions (standing_order, " DECISION_COLUMNS ")"
                      " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
                      SQL_INT(order), SQL_INT(decision->outcome), SQL_INT(decision->run),
                      SQL_INT(decision->checkpoint), SQL_INT(decision->replaced),
                      SQL_INT(decision->unix_ms), SQL_BLOB(decision->details));
    NNT_TRY(nnt_db_run(store->db, add, err));
    /* A promotion stays for as long as its checkpoint does, so that it can be rolled back. */
    nnt_sql prune =
        SQL("DELETE FROM decisions WHERE standing_order = ?1 AND id NOT IN"
            " (SELECT id FROM decisions WHERE standing_order = ?1"
            "  ORDER BY id DESC LIMIT ?2)"
            " AND NOT (outcome = ?3 AND checkpoint IN (SELECT id FROM checkpoints))",
            SQL_INT(order), SQL_INT(NNT_STORE_KEPT_DECISIONS), SQL_INT(NNT_DECISION_PROMOTED));
    return nnt_db_run(store->db, prune, err);
}

int nnt_store_order_decide(nnt_store *store, nnt_stored_order *order,
                           const nnt_stored_decision *decision, nnt_error *err)
{
    NNT_USE_RESERVE(store);
    /* The run's record is durable, so a decision that a power cut undoes is recorded again. */
    NNT_TRANSACTION(store->db, NNT_DB_LAZY, err);
    NNT_TRY(add_decision(store, order->id, decision, err));
    nnt_sql sql = SQL("UPDATE orders SET run = NULL WHERE id = ?1", SQL_INT(order->id));
    NNT_TRY(nnt_db_run(store->db, sql, err));
    NNT_TRY(nnt_db_commit(store->db, err));
    order->run = 0;
    return 0;
}

int nnt_store_order_decisions(nnt_store *store, const nnt_stored_order *order, size_t limit,
                              nnt_region *region, nnt_stored_decision **out, size_t *count,
                              nnt_error *err)
{
    nnt_sql sql = SQL("SELECT " DECISION_COLUMNS " FROM (SELECT * FROM decisions"
                      " WHERE standing_order = ?1 ORDER BY id DESC LIMIT ?2) ORDER BY id",
                      SQL_INT(order->id), SQL_INT(limit));
    return nnt_db_read_array(store->db, sql, region, read_decision, sizeof **out, out, count, err);
}

/* Gives the model's id, and the decision that a rollback would record. */
static int plan_rollback(nnt_store *store, const nnt_stored_order *order, const char *model,
                         uint64_t *model_id, nnt_stored_decision *rollback, nnt_error *err)
{
    NNT_TRY(nnt_store_model_find(store, order->owner, model, model_id, err));
    NNT_AUTO_REGION region = {0};
    nnt_stored_decision promotion = {0};
    nnt_sql current = SQL("SELECT " DECISION_COLUMNS " FROM decisions"
                          " WHERE standing_order = ?1 AND outcome = ?2"
                          " AND checkpoint = (SELECT checkpoint FROM models WHERE id = ?3)",
                          SQL_INT(order->id), SQL_INT(NNT_DECISION_PROMOTED), SQL_INT(*model_id));
    NNT_TRY(nnt_db_read(store->db, current, &region, read_decision, &promotion, err));
    if (!promotion.checkpoint)
        return nnt_fail(err, -EALREADY,
                        "nothing to roll back: the current weights of model \"%s\" did not come "
                        "from order \"%s\"",
                        model, order->name);

    uint64_t exists;
    nnt_sql earlier = SQL("SELECT 1 FROM checkpoints WHERE id = ?1 AND model = ?2",
                          SQL_INT(promotion.replaced), SQL_INT(*model_id));
    NNT_TRY(nnt_db_integer(store->db, earlier, &exists, err));
    if (!exists)
        return nnt_fail(err, -ENOENT,
                        "cannot roll back: checkpoint %" PRIu64 ", which run %" PRIu64
                        " replaced, is no longer kept",
                        promotion.replaced, promotion.run);
    *rollback = (nnt_stored_decision){
        .outcome = NNT_DECISION_ROLLED_BACK,
        .run = promotion.run,
        .checkpoint = promotion.replaced,
        .replaced = promotion.checkpoint,
        .unix_ms = nnt_clock_unix_ms(),
    };
    return 0;
}

int nnt_store_order_check_rollback(nnt_store *store, const nnt_stored_order *order,
                                   const char *model, nnt_error *err)
{
    uint64_t model_id;
    nnt_stored_decision rollback;
    return plan_rollback(store, order, model, &model_id, &rollback, err);
}

int nnt_store_order_roll_back(nnt_store *store, const nnt_stored_order *order, const char *model,
                              nnt_error *err)
{
    NNT_USE_RESERVE(store);
    NNT_TRANSACTION(store->db, NNT_DB_DURABLE, err);
    uint64_t model_id;
    nnt_stored_decision rollback;
    NNT_TRY(plan_rollback(store, order, model, &model_id, &rollback, err));
    NNT_TRY(nnt_store_model_promote(store, model_id, rollback.checkpoint, err));
    NNT_TRY(add_decision(store, order->id, &rollback, err));
    return nnt_db_commit(store->db, err);
}

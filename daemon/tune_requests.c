/* Requests about standing orders that exist. tune_add.c makes them. */
#include "daemon/inference.h"
#include "daemon/requests.h"
#include "daemon/run.h"
#include "daemon/tuner.h"
#include "daemon/users.h"

static nnt_order_context context_of(nnt_call *call, nnt_store *store)
{
    return (nnt_order_context){call->service->config, store, &call->region};
}

/* Leaves them as the call's context. */
static int load(nnt_call *call, nnt_store *store, const uid_t *owner, const char *name,
                nnt_error *err)
{
    const nnt_order_context with = context_of(call, store);
    call->context = nnt_region_alloc(&call->region, 1, sizeof(nnt_orders));
    if (!call->context)
        return nnt_fail_memory(err);
    return nnt_orders_load(&with, owner, name, call->context, err);
}

static int load_named(nnt_call *call, nnt_store *store, const char *name, nnt_error *err)
{
    NNT_TRY(nnt_request_check_name("order", name, err));
    return load(call, store, &call->user, name, err);
}

static nnt_order *named_order(const nnt_call *call)
{
    const nnt_orders *orders = call->context;
    return &orders->items[0];
}

static int reply_with_named(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const nnt_order_context with = context_of(call, store);
    call->reply.body_case = NNT__PB__REPLY__BODY_ORDER;
    return nnt_order_describe(&with, named_order(call), NNT_STORE_KEPT_DECISIONS,
                              &call->reply.order, err);
}

/* Even an administrator learns nothing of others' orders but how many started. */
static int reply_with_list(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const nnt_order_context with = context_of(call, store);
    const nnt_orders *orders = call->context;
    Nnt__Pb__TuneOrders *list = nnt_message_new(&call->region, &nnt__pb__tune_orders__descriptor);
    Nnt__Pb__TuneOrder **items = nnt_region_alloc(&call->region, orders->count, sizeof *items);
    if (!list || !items)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < orders->count; i++) {
        const nnt_order *order = &orders->items[i];
        NNT_PB_SET(list, started, list->started + (order->started.id != 0));
        if (order->stored.owner == call->user)
            NNT_TRY(nnt_order_describe(&with, order, 1, &items[list->n_orders++], err));
    }
    list->orders = items;
    call->reply.body_case = NNT__PB__REPLY__BODY_ORDERS;
    call->reply.orders = list;
    return 0;
}

int nnt_answer_tune_list(nnt_call *call, nnt_store *store, nnt_error *err)
{
    NNT_TRY(load(call, store, &call->user, NULL, err));
    return reply_with_list(call, store, err);
}

int nnt_answer_tune_show(nnt_call *call, nnt_store *store, nnt_error *err)
{
    NNT_TRY(load_named(call, store, call->request->tune_show->name, err));
    return reply_with_named(call, store, err);
}

/* Running. */

static int start_named(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const Nnt__Pb__TuneRun *request = call->request->tune_run;
    const nnt_order_context with = context_of(call, store);
    NNT_TRY(load_named(call, store, request->name, err));
    nnt_order *order = named_order(call);
    if (request->force)
        nnt_order_start(&with, order);
    else
        nnt_orders_start_due(&with, call->context);
    if (!order->obstacle.code)
        return 0;
    return nnt_fail(err, nnt_negative(order->obstacle.code), "order \"%s\" cannot run: %s",
                    request->name, order->obstacle.message);
}

static int start_orders(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const Nnt__Pb__TuneRun *request = call->request->tune_run;
    if (request->name && request->all_users)
        return nnt_fail(err, -EINVAL, "ask for either one order or those of all users, not both");
    if (request->name)
        return start_named(call, store, err);
    if (request->force)
        return nnt_fail(err, -EINVAL, "only an order that is named can be forced");
    if (request->all_users)
        NNT_TRY(nnt_user_check_admin(call->user, "start the orders of all users", err));

    const nnt_order_context with = context_of(call, store);
    NNT_TRY(load(call, store, request->all_users ? NULL : &call->user, NULL, err));
    nnt_orders_start_due(&with, call->context);
    return 0;
}

/* The reply is a step of its own, so that its failure leaves no run out of the queue. */
static void after_starting(nnt_call *call)
{
    nnt_tuner_queue_runs(call->service, call->context);
    nnt_call_store(call, reply_with_list, nnt_call_finish);
}

void nnt_start_tune_run(nnt_call *call)
{
    nnt_call_store(call, start_orders, after_starting);
}

/* Removing and rolling back. Both end the order's run first, so that it promotes nothing later. */

static nnt_run *run_of_named(const nnt_call *call)
{
    return nnt_run_find(call->service, call->user, named_order(call)->stored.run);
}

static void cancel_run_then(nnt_call *call, nnt_call_fn *again)
{
    nnt_run *run = run_of_named(call);
    if (!run) {
        nnt_call_refuse(call, -EBUSY, "the order's run waits until the daemon next starts");
        return;
    }
    nnt_run_cancel(run);
    nnt_tuner_await_run_end(call, again);
}

static int remove_unless_running(nnt_call *call, nnt_store *store, nnt_error *err)
{
    NNT_TRY(load_named(call, store, call->request->tune_remove->name, err));
    const nnt_stored_order *order = &named_order(call)->stored;
    return order->run ? 0 : nnt_store_order_remove(store, order, err);
}

static void after_removing(nnt_call *call)
{
    if (named_order(call)->stored.run)
        cancel_run_then(call, nnt_start_tune_remove);
    else
        nnt_call_finish(call);
}

void nnt_start_tune_remove(nnt_call *call)
{
    nnt_call_store(call, remove_unless_running, after_removing);
}

static int roll_back_unless_running(nnt_call *call, nnt_store *store, nnt_error *err)
{
    NNT_TRY(load_named(call, store, call->request->tune_rollback->name, err));
    const nnt_order *order = named_order(call);
    const char *model = order->request->train->model;
    if (order->stored.run)
        return nnt_store_order_check_rollback(store, &order->stored, model, err);
    return nnt_store_order_roll_back(store, &order->stored, model, err);
}

static void after_rolling_back(nnt_call *call)
{
    const nnt_order *order = named_order(call);
    if (order->stored.run) {
        cancel_run_then(call, nnt_start_tune_rollback);
        return;
    }
    nnt_inference_forget(call->service->inference, call->user, order->request->train->model);
    nnt_call_store(call, reply_with_named, nnt_call_finish);
}

void nnt_start_tune_rollback(nnt_call *call)
{
    nnt_call_store(call, roll_back_unless_running, after_rolling_back);
}

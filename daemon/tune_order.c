/* Derives an order's state from the store each time, so that there is none to lose in a crash. */
#include "daemon/tune_order.h"

#include "base/log.h"
#include "daemon/run_describe.h"
#include "daemon/tune_decision.h"

static int find_dataset(const nnt_order_context *with, const nnt_order *order,
                        const Nnt__Pb__DataSource *source, nnt_stored_dataset *out, nnt_error *err)
{
    if (!source)
        return 0;
    return nnt_store_dataset_get(with->store, order->stored.owner, source->dataset, with->region,
                                 out, err);
}

static int find_inputs(const nnt_order_context *with, nnt_order *order, nnt_error *err)
{
    const Nnt__Pb__Train *train = order->request->train;
    NNT_AUTO_REGION region = {0}; /* A description may be large, and every order is looked at. */
    nnt_stored_model model;
    nnt_stored_dataset dataset = {0};
    NNT_TRY(
        nnt_store_model_get(with->store, order->stored.owner, train->model, &region, &model, err));
    NNT_TRY(find_dataset(with, order, train->data, &dataset, err));
    order->now = (nnt_order_mark){model.id, dataset.id, dataset.last_id};
    NNT_TRY(find_dataset(with, order, train->valid, &dataset, err));
    return find_dataset(with, order, train->guard, &dataset, err);
}

static int examine(const nnt_order_context *with, nnt_order *order, nnt_error *err)
{
    NNT_TRY(nnt_pb_unpack(with->region, &nnt__pb__tune_add__descriptor, order->stored.request,
                          &order->request, err));
    NNT_TRY(nnt_order_settle(with->store, &order->stored, err));
    find_inputs(with, order, &order->obstacle);
    return 0;
}

int nnt_orders_load(const nnt_order_context *with, const uid_t *owner, const char *name,
                    nnt_orders *out, nnt_error *err)
{
    nnt_stored_order named;
    nnt_stored_order *stored = &named;
    size_t count = 1;
    if (name)
        NNT_TRY(nnt_store_order_get(with->store, *owner, name, with->region, &named, err));
    else
        NNT_TRY(nnt_store_order_list(with->store, owner, with->region, &stored, &count, err));

    nnt_order *orders = nnt_region_alloc(with->region, count, sizeof *orders);
    if (!orders)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        orders[i].stored = stored[i];
        NNT_TRY(examine(with, &orders[i], err));
    }
    *out = (nnt_orders){orders, count};
    return 0;
}

/* Those that its latest run did not have. */
static uint64_t count_new_samples(const nnt_order *order)
{
    const nnt_order_mark *seen = &order->stored.seen;
    bool is_same = seen->model == order->now.model && seen->dataset == order->now.dataset;
    return order->now.appended - (is_same ? seen->appended : 0);
}

static bool is_free(const nnt_order *order)
{
    return !order->stored.run && !order->obstacle.code;
}

static bool is_due(const nnt_order *order)
{
    return is_free(order) && count_new_samples(order) >= order->request->min_samples;
}

static int plan_run(const nnt_order_context *with, const nnt_order *order, nnt_stored_run *run,
                    nnt_error *err)
{
    return nnt_run_describe(with->config, with->store, order->stored.owner, order->request->train,
                            with->region, run, err);
}

/* The samples count as seen from the start, so that a run that fails is not simply repeated. */
void nnt_order_start(const nnt_order_context *with, nnt_order *order)
{
    nnt_stored_run run;
    if (!is_free(order) || plan_run(with, order, &run, &order->obstacle) < 0)
        return;
    order->started_for = count_new_samples(order);
    if (nnt_store_order_start(with->store, &order->stored, order->now, &run, &order->obstacle) < 0)
        nnt_log(NNT_LOG_WARNING, "order \"%s\" cannot start: %s", order->stored.name,
                order->obstacle.message);
    else
        order->started = run;
}

void nnt_orders_start_due(const nnt_order_context *with, nnt_orders *orders)
{
    for (size_t i = 0; i < orders->count; i++) {
        if (is_due(&orders->items[i]))
            nnt_order_start(with, &orders->items[i]);
    }
}

int nnt_order_describe(const nnt_order_context *with, const nnt_order *order, size_t decisions,
                       Nnt__Pb__TuneOrder **out, nnt_error *err)
{
    nnt_error obstacle = order->obstacle;
    nnt_stored_run unused;
    if (is_due(order))
        plan_run(with, order, &unused, &obstacle);

    Nnt__Pb__TuneOrder *message = nnt_message_new(with->region, &nnt__pb__tune_order__descriptor);
    char *why = nnt_region_format(with->region, "%s", obstacle.code ? obstacle.message : "");
    if (!message || !why)
        return nnt_fail_memory(err);
    message->terms = order->request;
    message->obstacle = why;
    NNT_PB_SET(message, created_unix_ms, order->stored.created_unix_ms);
    NNT_PB_SET(message, new_samples, count_new_samples(order));
    NNT_PB_SET(message, run, order->stored.run);
    NNT_TRY(nnt_order_read_decisions(with->store, &order->stored, decisions, with->region, message,
                                     err));
    *out = message;
    return 0;
}

/* The public functions on standing orders. */
#include "client/lib/client.h"
#include "client/lib/runs.h"
#include "client/lib/train.h"

const char *nnt_tune_outcome_string(nnt_tune_outcome outcome)
{
    static const char *const names[] = {
        [NNT_TUNE_PROMOTED] = "promoted",       [NNT_TUNE_REJECTED] = "rejected",
        [NNT_TUNE_FAILED] = "failed",           [NNT_TUNE_CANCELLED] = "cancelled",
        [NNT_TUNE_ROLLED_BACK] = "rolled_back",
    };
    return (size_t)outcome < NNT_COUNT(names) && names[outcome] ? names[outcome] : "unknown";
}

static bool fill_decision(nnt_region *region, const void *message, void *info)
{
    const Nnt__Pb__TuneDecision *decision = message;
    nnt_tune_decision_info *out = info;
    *out = (nnt_tune_decision_info){
        .outcome = (nnt_tune_outcome)decision->outcome,
        .reason = nnt_text_or_empty(decision->reason),
        .run = decision->run,
        .checkpoint = decision->checkpoint,
        .replaced = decision->replaced,
        .unix_ms = decision->unix_ms,
    };
    return nnt_result_part(region, &nnt_verdict_result, decision->verdict, &out->verdict);
}

static const char *name_of(const Nnt__Pb__DataSource *source)
{
    bool is_named = source && source->source_case == NNT__PB__DATA_SOURCE__SOURCE_DATASET;
    return is_named ? source->dataset : "";
}

static bool fill_order(nnt_region *region, const void *message, void *info)
{
    static const nnt_result_type decision_result = {sizeof(nnt_tune_decision_info), fill_decision,
                                                    NNT_REPLY_NONE};
    static const Nnt__Pb__TuneAdd no_terms = NNT__PB__TUNE_ADD__INIT;
    static const Nnt__Pb__Train no_train = NNT__PB__TRAIN__INIT;
    const Nnt__Pb__TuneOrder *order = message;
    const Nnt__Pb__TuneAdd *terms = order->terms ? order->terms : &no_terms;
    const Nnt__Pb__Train *train = terms->train ? terms->train : &no_train;
    nnt_tune_order_info *out = info;
    *out = (nnt_tune_order_info){
        .name = nnt_text_or_empty(terms->name),
        .model = nnt_text_or_empty(train->model),
        .data = name_of(train->data),
        .valid = name_of(train->valid),
        .holdout = train->holdout,
        .guard = name_of(train->guard),
        .min_samples = terms->min_samples,
        .budget_bytes = train->budget_bytes,
        .time_limit_seconds = train->time_limit_seconds,
        .write_limit_bytes = train->write_limit_bytes,
        .steps = train->steps,
        .n_settings = train->n_settings,
        .settings = (const char **)train->settings,
        .created_unix_ms = order->created_unix_ms,
        .new_samples = order->new_samples,
        .run = order->run,
        .obstacle = nnt_text_or_empty(order->obstacle),
        .n_decisions = order->n_decisions,
    };
    return nnt_result_parts(region, &decision_result, order->decisions, order->n_decisions,
                            &out->decisions);
}

static const nnt_result_type order_result = {sizeof(nnt_tune_order_info), fill_order,
                                             NNT_REPLY(ORDER)};

static bool fill_list(nnt_region *region, const void *message, void *info)
{
    const Nnt__Pb__TuneOrders *orders = message;
    nnt_tune_order_list *list = info;
    list->count = orders->n_orders;
    list->started = orders->started;
    return nnt_result_parts(region, &order_result, orders->orders, list->count, &list->items);
}

static const nnt_result_type list_result = {sizeof(nnt_tune_order_list), fill_list,
                                            NNT_REPLY(ORDERS)};

typedef struct {
    Nnt__Pb__TuneAdd body;
    nnt_tune_order_info **order;
} addition;

static int send_order(void *context, nnt_link *link, Nnt__Pb__Train *train, nnt_error *err)
{
    addition *add = context;
    add->body.train = train;
    return nnt_result_request(link, NNT_REQUEST(TUNE_ADD, tune_add, &add->body), &order_result,
                              add->order, err);
}

int nnt_tune_add(nnt_client *client, const char *name, const char *model, nnt_options options,
                 nnt_tune_order_info **order, nnt_error *err)
{
    addition add = {NNT__PB__TUNE_ADD__INIT, order};
    add.body.name = (char *)name;
    const nnt_option known[] = {
        {"min_samples", nnt_option_positive_u64, &add.body.min_samples, &add.body.has_min_samples},
        {0},
    };
    const nnt_train_request request = {known, .background = true, send_order, &add};
    return nnt_train_send(client, model, options, &request, err);
}

int nnt_list_tune_orders(nnt_client *client, nnt_tune_order_list **orders, nnt_error *err)
{
    return nnt_client_call(client, NNT_REQUEST(TUNE_LIST, tune_list, NNT_BODY_EMPTY), &list_result,
                           orders, err);
}

int nnt_tune_show(nnt_client *client, const char *name, nnt_tune_order_info **order, nnt_error *err)
{
    return nnt_client_call(client, NNT_REQUEST(TUNE_SHOW, tune_show, NNT_BODY_NAME(name)),
                           &order_result, order, err);
}

int nnt_tune_run(nnt_client *client, const char *name, nnt_options options,
                 nnt_tune_order_list **orders, nnt_error *err)
{
    bool force = false;
    bool all_users = false;
    const nnt_option known[] = {
        {"force", nnt_option_bool, &force, NULL},
        {"all_users", nnt_option_bool, &all_users, NULL},
        {0},
    };
    NNT_TRY(nnt_options_parse(options, known, NULL, err));
    Nnt__Pb__TuneRun body = NNT__PB__TUNE_RUN__INIT;
    body.name = (char *)name;
    NNT_PB_SET(&body, force, force);
    NNT_PB_SET(&body, all_users, all_users);
    return nnt_client_call(client, NNT_REQUEST(TUNE_RUN, tune_run, &body), &list_result, orders,
                           err);
}

int nnt_tune_wait(nnt_client *client, const char *name, nnt_tune_order_info **order, nnt_error *err)
{
    NNT_AUTO_RESULT nnt_tune_order_info *before = NULL;
    NNT_TRY(nnt_tune_show(client, name, &before, err));
    if (before->run)
        NNT_TRY(nnt_run_wait(client, before->run, NULL, err));
    return nnt_tune_show(client, name, order, err);
}

int nnt_tune_rollback(nnt_client *client, const char *name, nnt_tune_order_info **order,
                      nnt_error *err)
{
    return nnt_client_call(client, NNT_REQUEST(TUNE_ROLLBACK, tune_rollback, NNT_BODY_NAME(name)),
                           &order_result, order, err);
}

int nnt_tune_remove(nnt_client *client, const char *name, nnt_error *err)
{
    return nnt_client_call(client, NNT_REQUEST(TUNE_REMOVE, tune_remove, NNT_BODY_NAME(name)), NULL,
                           NULL, err);
}

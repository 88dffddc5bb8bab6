/* The tune commands. */
#include <inttypes.h>

#include "client/nntctl/arguments.h"
#include "client/nntctl/results.h"
#include "client/nntctl/train.h"
#include "client/nntctl/tune_report.h"

NNT_DEFINE_AUTO(nnt_tune_order_info, nnt_free)

static const ctl_option option_model = {
    .name = "model",
    .type = CTL_TEXT,
    .value_name = "M",
    .help = "the model to tune",
};

static const ctl_option option_min_samples = {
    .name = "min-samples",
    .type = CTL_COUNT,
    .value_name = "N",
    .help = "how many new samples make it due (32)",
    .key = "min_samples",
};

static int check_add(const ctl_call *call, nnt_error *err)
{
    if (!ctl_given(call, &option_model) || !ctl_given(call, &ctl_option_data))
        return nnt_fail(err, -EINVAL, "an order needs both --model and --data");
    if (ctl_given(call, &ctl_option_valid) && ctl_given(call, &ctl_option_holdout))
        return nnt_fail(err, -EINVAL, "give either --valid or --holdout, not both");
    if (ctl_given(call, &ctl_option_epochs) && ctl_given(call, &ctl_option_steps))
        return nnt_fail(err, -EINVAL, "give either --epochs or --steps, not both");
    return 0;
}

static int add_order(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_tune_order_info) order = NULL;
    NNT_TRY(nnt_tune_add(call->client, call->arguments[0], ctl_given(call, &option_model),
                         call->options, &order, err));
    if (call->json)
        return ctl_json_print(ctl_order_json(order), err);
    ctl_say("added order %s: %s", order->name, ctl_order_standing(order).text);
    return 0;
}

const ctl_command ctl_tune_add = {
    .group = "tune",
    .name = "add",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Order a model to be tuned in the background",
    .details = "Whenever enough new samples have come, the daemon trains while the device is\n"
               "idle. The new weights become current only if they beat the current ones.\n"
               "D is the name of a stored dataset.",
    .options = CTL_OPTIONS(&option_model, &ctl_option_data, &option_min_samples, &ctl_option_valid,
                           &ctl_option_holdout, &ctl_option_guard, &ctl_option_memory,
                           &ctl_option_time_limit, &ctl_option_write_limit, &ctl_option_epochs,
                           &ctl_option_steps, &ctl_option_batch_size, &ctl_option_seed,
                           &ctl_option_threads, &ctl_option_checkpoint_every, &ctl_option_set),
    .check = check_add,
    .run = add_order,
};

static int list_orders(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_tune_order_list) list = NULL;
    NNT_TRY(nnt_list_tune_orders(call->client, &list, err));
    if (call->json)
        return ctl_json_print(ctl_json_list(list->items, list->count, ctl_order_json), err);
    ctl_say_orders(list);
    return 0;
}

const ctl_command ctl_tune_list = {
    .group = "tune",
    .name = "list",
    .summary = "List the standing orders",
    .run = list_orders,
};

static int show_order(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_tune_order_info) order = NULL;
    NNT_TRY(nnt_tune_show(call->client, call->arguments[0], &order, err));
    if (call->json)
        return ctl_json_print(ctl_order_json(order), err);
    ctl_say_order(order);
    return 0;
}

const ctl_command ctl_tune_show = {
    .group = "tune",
    .name = "show",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Show an order and its decisions",
    .run = show_order,
};

static const ctl_option option_force = {
    .name = "force",
    .help = "start the named order even if it is not due",
    .key = "force",
};

static const ctl_option option_all_users = {
    .name = "all-users",
    .help = "start every user's due orders (for an administrator)",
    .key = "all_users",
};

static const ctl_option option_wait = {
    .name = "wait",
    .help = "wait for the decisions",
};

static int check_run(const ctl_call *call, nnt_error *err)
{
    if (ctl_given(call, &option_force) && !call->n_arguments)
        return nnt_fail(err, -EINVAL, "--force needs the name of an order");
    if (ctl_given(call, &option_all_users) && (call->n_arguments || ctl_given(call, &option_wait)))
        return nnt_fail(err, -EINVAL, "--all-users goes with neither a name nor --wait");
    return 0;
}

/* What `tune run` has found so far. */
typedef struct {
    json_t *orders;
    nnt_error failure; /* Of a run that it waited for. */
} run_report;

static void run_report_clear(run_report *report)
{
    json_decref(report->orders);
}

static int report_order(const ctl_call *call, const nnt_tune_order_info *order, run_report *report,
                        nnt_error *err)
{
    NNT_AUTO(nnt_tune_order_info) awaited = NULL;
    uint64_t run = order->run;
    if (run && ctl_given(call, &option_wait)) {
        NNT_TRY(nnt_tune_wait(call->client, order->name, &awaited, err));
        order = awaited;
    }
    const nnt_tune_decision_info *latest = ctl_latest_decision(order);
    if (latest && latest->run == run && latest->outcome == NNT_TUNE_FAILED)
        nnt_error_set(&report->failure, -EIO, "run %" PRIu64 " of order \"%s\" has failed: %s", run,
                      order->name, latest->reason);

    report->orders = ctl_json_append(report->orders, ctl_order_json(order));
    if (call->json)
        return 0;
    ctl_say("order %s is %s", order->name, ctl_order_standing(order).text);
    if (latest && ctl_given(call, &option_wait))
        ctl_say_decision(latest);
    return 0;
}

static int run_orders(const ctl_call *call, nnt_error *err)
{
    const char *name = call->n_arguments ? call->arguments[0] : NULL;
    NNT_AUTO(nnt_tune_order_list) list = NULL;
    NNT_TRY(nnt_tune_run(call->client, name, call->options, &list, err));
    if (!call->json)
        ctl_say("started %s", ctl_count(list->started, "run").text);

    __attribute__((cleanup(run_report_clear))) run_report report = {.orders = json_array()};
    for (size_t i = 0; i < list->count; i++)
        NNT_TRY(report_order(call, list->items[i], &report, err));
    if (call->json)
        NNT_TRY(ctl_json_print(CTL_JSON({"started", ctl_json_whole(list->started)},
                                        {"orders", NNT_MOVE(report.orders)}),
                               err));
    return report.failure.code ? nnt_fail(err, -EIO, "%s", report.failure.message) : 0;
}

const ctl_command ctl_tune_run = {
    .group = "tune",
    .name = "run",
    .arguments = "[NAME]",
    .max_arguments = 1,
    .summary = "Start the orders that are due",
    .details = "A running daemon also does this by itself.\n"
               "With --wait, a run that fails is an error; a result that is rejected is none.",
    .options = CTL_OPTIONS(&option_force, &option_wait, &option_all_users),
    .check = check_run,
    .run = run_orders,
};

static int roll_back(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_tune_order_info) order = NULL;
    NNT_TRY(nnt_tune_rollback(call->client, call->arguments[0], &order, err));
    if (call->json)
        return ctl_json_print(ctl_order_json(order), err);
    if (order->n_decisions)
        ctl_say_decision(ctl_latest_decision(order));
    return 0;
}

const ctl_command ctl_tune_rollback = {
    .group = "tune",
    .name = "rollback",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Undo an order's latest promotion",
    .details = "It cancels the order's run, if it has one. Repeat it to go further back.",
    .run = roll_back,
};

static int remove_order(const ctl_call *call, nnt_error *err)
{
    const char *name = call->arguments[0];
    NNT_TRY(nnt_tune_remove(call->client, name, err));
    if (call->json)
        return ctl_json_print(CTL_JSON({"name", ctl_json_text(name)}), err);
    ctl_say("removed order %s", name);
    return 0;
}

const ctl_command ctl_tune_rm = {
    .group = "tune",
    .name = "rm",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .summary = "Remove an order, and cancel its run",
    .run = remove_order,
};

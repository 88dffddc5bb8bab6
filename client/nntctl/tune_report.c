/* Standing orders in words and in JSON. */
#include "client/nntctl/tune_report.h"

#include <inttypes.h>

#include "client/nntctl/run_report.h"

static const char *state_of(const nnt_tune_order_info *order)
{
    if (order->run)
        return "running";
    if (*order->obstacle)
        return "blocked";
    return order->new_samples >= order->min_samples ? "due" : "waiting";
}

static json_t *decision_json(const void *item)
{
    const nnt_tune_decision_info *decision = item;
    return CTL_JSON({"outcome", ctl_json_text(nnt_tune_outcome_string(decision->outcome))},
                    {"reason", ctl_json_text(decision->reason)},
                    {"run", ctl_json_whole(decision->run)},
                    {"checkpoint", ctl_json_whole_or_null(decision->checkpoint)},
                    {"replaced", ctl_json_whole_or_null(decision->replaced)},
                    {"unix_ms", json_integer(decision->unix_ms)},
                    {"verdict", ctl_verdict_json(decision->verdict)});
}

json_t *ctl_order_json(const void *item)
{
    const nnt_tune_order_info *order = item;
    return CTL_JSON(
        {"name", ctl_json_text(order->name)}, {"state", ctl_json_text(state_of(order))},
        {"model", ctl_json_text(order->model)}, {"data", ctl_json_text(order->data)},
        {"valid", ctl_json_text_or_null(order->valid)},
        {"holdout", order->holdout > 0 ? ctl_json_real(order->holdout) : json_null()},
        {"guard", ctl_json_text_or_null(order->guard)},
        {"min_samples", ctl_json_whole(order->min_samples)},
        {"new_samples", ctl_json_whole(order->new_samples)},
        {"budget_bytes", ctl_json_whole_or_null(order->budget_bytes)},
        {"time_limit_seconds", ctl_json_whole_or_null(order->time_limit_seconds)},
        {"write_limit_bytes", ctl_json_whole_or_null(order->write_limit_bytes)},
        {"steps", ctl_json_whole_or_null(order->steps)},
        {"settings", ctl_json_texts(order->settings, order->n_settings)},
        {"created_unix_ms", json_integer(order->created_unix_ms)},
        {"run", ctl_json_whole_or_null(order->run)},
        {"obstacle", ctl_json_text_or_null(order->obstacle)},
        {"decisions", ctl_json_list(order->decisions, order->n_decisions, decision_json)});
}

ctl_phrase ctl_order_standing(const nnt_tune_order_info *order)
{
    if (order->run)
        return ctl_phrase_of("under way as run %" PRIu64, order->run);
    if (*order->obstacle)
        return ctl_phrase_of("blocked: %s", order->obstacle);
    return ctl_phrase_of("%s, with %" PRIu64 " of %s", state_of(order), order->new_samples,
                         ctl_count(order->min_samples, "new sample").text);
}

const nnt_tune_decision_info *ctl_latest_decision(const nnt_tune_order_info *order)
{
    return order->n_decisions ? order->decisions[order->n_decisions - 1] : NULL;
}

static const char *outcome_in_words(const nnt_tune_decision_info *decision)
{
    bool is_rollback = decision->outcome == NNT_TUNE_ROLLED_BACK;
    return is_rollback ? "rolled back" : nnt_tune_outcome_string(decision->outcome);
}

void ctl_say_decision(const nnt_tune_decision_info *decision)
{
    ctl_say("run %" PRIu64 ", %s: %s", decision->run, ctl_date(decision->unix_ms).text,
            outcome_in_words(decision));
    if (decision->verdict)
        ctl_say_verdict(decision->verdict);
    else if (*decision->reason)
        ctl_say_field("reason", "%s", decision->reason);
    else if (decision->checkpoint)
        ctl_say_field("restored", "checkpoint %" PRIu64 ", in place of %" PRIu64,
                      decision->checkpoint, decision->replaced);
}

static void say_limits(const nnt_tune_order_info *order)
{
    if (order->budget_bytes)
        ctl_say_field("memory", "%s", ctl_size(order->budget_bytes).text);
    if (order->time_limit_seconds)
        ctl_say_field("time limit", "%s", ctl_duration((double)order->time_limit_seconds).text);
    if (order->write_limit_bytes)
        ctl_say_field("write limit", "%s", ctl_size(order->write_limit_bytes).text);
    if (order->steps)
        ctl_say_field("steps", "%" PRIu64, order->steps);
}

void ctl_say_order(const nnt_tune_order_info *order)
{
    ctl_say_field("order", "%s", order->name);
    ctl_say_field("state", "%s", ctl_order_standing(order).text);
    ctl_say_field("model", "%s", order->model);
    ctl_say_field("data", "%s", order->data);
    if (*order->valid)
        ctl_say_field("valid", "%s", order->valid);
    else
        ctl_say_field("valid", "%g%% of the data, held out", 100 * order->holdout);
    if (*order->guard)
        ctl_say_field("guard", "%s", order->guard);
    say_limits(order);
    for (size_t i = 0; i < order->n_settings; i++)
        ctl_say_field("setting", "%s", order->settings[i]);
    for (size_t i = 0; i < order->n_decisions; i++) {
        ctl_say("%s", "");
        ctl_say_decision(order->decisions[i]);
    }
}

static void fill_order_row(const void *item, ctl_row *row)
{
    const nnt_tune_order_info *order = item;
    const nnt_tune_decision_info *latest = ctl_latest_decision(order);
    *row = (ctl_row){{
        ctl_phrase_of("%s", order->name),
        ctl_phrase_of("%s", order->model),
        ctl_phrase_of("%s", order->data),
        ctl_phrase_of("%" PRIu64 "/%" PRIu64, order->new_samples, order->min_samples),
        ctl_phrase_of("%s", state_of(order)),
        ctl_phrase_of("%s", latest ? outcome_in_words(latest) : "-"),
    }};
}

void ctl_say_orders(const nnt_tune_order_list *orders)
{
    static const ctl_table table = {{"NAME", "MODEL", "DATA", ">NEW", "STATE", "LATEST"},
                                    fill_order_row};
    ctl_say_table(&table, orders->items, orders->count);
}

/* Copies a run's verdict to its order, which remembers it for longer than the run is kept. */
#include "daemon/tune_decision.h"

#include "base/clock.h"
#include "daemon/convert.h"

static nnt_decision_outcome outcome_of(const nnt_stored_run *run)
{
    if (run->state == NNT_STORED_RUN_DONE)
        return run->verdict.promoted ? NNT_DECISION_PROMOTED : NNT_DECISION_REJECTED;
    return run->state == NNT_STORED_RUN_CANCELLED ? NNT_DECISION_CANCELLED : NNT_DECISION_FAILED;
}

static int decide(nnt_store *store, nnt_stored_order *order, const nnt_stored_run *run,
                  nnt_region *region, nnt_error *err)
{
    nnt_stored_decision decision = {
        .outcome = outcome_of(run),
        .run = order->run,
        .unix_ms = run->ended_unix_ms,
    };
    if (decision.outcome == NNT_DECISION_PROMOTED) {
        decision.checkpoint = run->verdict.result.checkpoint;
        decision.replaced = run->verdict.previous.checkpoint;
    }
    const Nnt__Pb__Run *described = nnt_pb_run(region, run);
    if (!described)
        return nnt_fail_memory(err);
    Nnt__Pb__TuneDecision details = NNT__PB__TUNE_DECISION__INIT;
    details.verdict = described->verdict;
    details.reason = details.verdict ? details.verdict->reason : described->reason;
    NNT_TRY(nnt_pb_pack(region, &details.base, &decision.details, err));
    return nnt_store_order_decide(store, order, &decision, err);
}

int nnt_order_settle(nnt_store *store, nnt_stored_order *order, nnt_error *err)
{
    if (!order->run)
        return 0;
    NNT_AUTO_REGION region = {0};
    nnt_stored_run run;
    int rc = nnt_store_run_get(store, order->owner, order->run, &region, &run, err);
    if (rc == -ENOENT) {
        run = (nnt_stored_run){
            .state = NNT_STORED_RUN_CANCELLED,
            .reason = "its model was removed",
            .ended_unix_ms = nnt_clock_unix_ms(),
        };
    } else if (rc < 0) {
        return rc;
    }
    return run.state < NNT_STORED_RUN_DONE ? 0 : decide(store, order, &run, &region, err);
}

static int describe(const nnt_stored_decision *decision, nnt_region *region,
                    Nnt__Pb__TuneDecision **out, nnt_error *err)
{
    Nnt__Pb__TuneDecision *message;
    NNT_TRY(nnt_pb_unpack(region, &nnt__pb__tune_decision__descriptor, decision->details, &message,
                          err));
    NNT_PB_SET(message, outcome, (Nnt__Pb__TuneDecision__Outcome)decision->outcome);
    NNT_PB_SET(message, run, decision->run);
    NNT_PB_SET(message, checkpoint, decision->checkpoint);
    NNT_PB_SET(message, replaced, decision->replaced);
    NNT_PB_SET(message, unix_ms, decision->unix_ms);
    *out = message;
    return 0;
}

int nnt_order_read_decisions(nnt_store *store, const nnt_stored_order *order, size_t limit,
                             nnt_region *region, Nnt__Pb__TuneOrder *message, nnt_error *err)
{
    nnt_stored_decision *decisions;
    size_t count;
    NNT_TRY(nnt_store_order_decisions(store, order, limit, region, &decisions, &count, err));
    Nnt__Pb__TuneDecision **items = nnt_region_alloc(region, count, sizeof *items);
    if (!items)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        NNT_TRY(describe(&decisions[i], region, &items[i], err));
    message->n_decisions = count;
    message->decisions = items;
    return 0;
}

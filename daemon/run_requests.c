/* Requests that start, list, follow, change, pause and cancel runs. */

#include "daemon/requests.h"
#include "daemon/run_describe.h"
#include "daemon/run_report.h"
#include "daemon/run_split.h"
#include "daemon/run_summary.h"

static int describe_run(nnt_call *call, nnt_store *store, nnt_error *err)
{
    nnt_stored_run *record = nnt_region_alloc(&call->region, 1, sizeof *record);
    if (!record)
        return nnt_fail_memory(err);
    call->context = record;
    return nnt_run_describe_for_call(call, store, call->request->train, record, err);
}

static int add_run(nnt_call *call, nnt_store *store, nnt_error *err)
{
    return nnt_store_run_add(store, call->context, err);
}

static int describe_and_add_run(nnt_call *call, nnt_store *store, nnt_error *err)
{
    NNT_TRY(describe_run(call, store, err));
    return add_run(call, store, err);
}

static void on_started(nnt_call *call)
{
    const nnt_stored_run *record = call->context;
    nnt_run_report(call, record->id, NNT_REPORT_SUMMARY);
}

static int discard_run(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const nnt_stored_run *record = call->context;
    return nnt_store_run_discard(store, call->user, record->id, err);
}

static void refuse_for_room(nnt_call *call)
{
    nnt_call_refuse(call, -EBUSY, "the queue has no room for another run");
}

static void queue_run(nnt_call *call)
{
    nnt_service *service = call->service;
    nnt_run *run;
    /* Other requests may have taken the room while this one was being stored. */
    if (nnt_run_check_room(service, call->user, NULL) < 0 ||
        nnt_run_add(service, call->context, &run, NULL) < 0) {
        nnt_call_store(call, discard_run, refuse_for_room);
        return;
    }
    if (run->phase == NNT_RUN_QUEUED)
        run->ticket.work.client = call->connection;
    nnt_call_park(call, &run->starters, on_started);
    nnt_queue_advance(service);
}

static void add_split_run(nnt_call *call)
{
    nnt_call_store(call, add_run, queue_run);
}

static void split_run(nnt_call *call)
{
    nnt_run_split(call, add_split_run);
}

void nnt_start_train(nnt_call *call)
{
    nnt_error err;
    if (nnt_run_check_room(call->service, call->user, &err) < 0)
        nnt_call_fail(call, &err);
    else if (call->request->train->has_valid_split)
        nnt_call_store(call, describe_run, split_run);
    else
        nnt_call_store(call, describe_and_add_run, queue_run);
}

static int read_runs(nnt_call *call, nnt_store *store, nnt_error *err)
{
    const char *model = call->request->run_list->model;
    if (model)
        NNT_TRY(nnt_request_check_name("model", model, err));
    nnt_stored_run *runs;
    size_t count;
    NNT_TRY(nnt_store_run_list(store, call->user, model, &call->region, &runs, &count, err));
    Nnt__Pb__Runs *list = nnt_message_new(&call->region, &nnt__pb__runs__descriptor);
    Nnt__Pb__Run **items = nnt_region_alloc(&call->region, count, sizeof *items);
    if (!list || !items)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        items[i] = nnt_pb_run(&call->region, &runs[i]);
        if (!items[i])
            return nnt_fail_memory(err);
        NNT_TRY(nnt_run_summarize(store, &runs[i], &call->region, items[i], err));
    }
    list->n_runs = count;
    list->runs = items;
    call->reply.body_case = NNT__PB__REPLY__BODY_RUNS;
    call->reply.runs = list;
    return 0;
}

static void send_runs(nnt_call *call)
{
    Nnt__Pb__Runs *list = call->reply.runs;
    for (size_t i = 0; i < list->n_runs; i++)
        nnt_run_overlay(call, list->runs[i], &call->region);
    nnt_call_finish(call);
}

void nnt_start_run_list(nnt_call *call)
{
    nnt_call_store(call, read_runs, send_runs);
}

void nnt_start_run_show(nnt_call *call)
{
    nnt_run_report(call, call->request->run_show->id, NNT_REPORT_EPOCHS);
}

void nnt_start_run_watch(nnt_call *call)
{
    nnt_run_report(call, call->request->run_watch->id, NNT_REPORT_EACH_CHANGE);
}

void nnt_start_run_cancel(nnt_call *call)
{
    uint64_t id = call->request->run_cancel->id;
    nnt_run *run = nnt_run_find(call->service, call->user, id);
    if (run)
        nnt_run_cancel(run);
    nnt_run_report(call, id, NNT_REPORT_END);
}

static void on_budget_taken(nnt_call *call)
{
    nnt_run_report(call, call->request->run_budget->id, NNT_REPORT_SUMMARY);
}

static int explain_absence(nnt_call *call, nnt_store *store, nnt_error *err)
{
    return nnt_run_fail_absent(call, store, call->request->run_budget->id, err);
}

void nnt_start_run_budget(nnt_call *call)
{
    const Nnt__Pb__RunBudget *request = call->request->run_budget;
    nnt_run *run = nnt_run_find(call->service, call->user, request->id);
    nnt_error err;
    if (!run)
        nnt_call_store(call, explain_absence, nnt_call_finish);
    else if (nnt_run_set_budget(run, request->budget_bytes, &err) < 0)
        nnt_call_fail(call, &err);
    else
        nnt_call_park(call, &run->rebudgeters, on_budget_taken);
}

static bool is_pause(const nnt_call *call)
{
    return call->request->body_case == NNT__PB__REQUEST__BODY_RUN_PAUSE;
}

static uint64_t paused_id(const nnt_call *call)
{
    return (is_pause(call) ? call->request->run_pause : call->request->run_resume)->id;
}

static int store_pause(nnt_call *call, nnt_store *store, nnt_error *err)
{
    NNT_TRY(nnt_request_check_id("run", paused_id(call), err));
    return nnt_store_run_set_paused(store, call->user, paused_id(call), is_pause(call), err);
}

static void report_pause(nnt_call *call)
{
    nnt_run_report(call, paused_id(call), NNT_REPORT_SUMMARY);
}

static void apply_pause(nnt_call *call)
{
    nnt_run *run = nnt_run_find(call->service, call->user, paused_id(call));
    if (run) {
        nnt_run_set_paused(run, is_pause(call));
        nnt_queue_advance(call->service);
    }
    if (run && run->paused && nnt_run_is_under_way(run))
        nnt_call_park(call, &run->pausers, report_pause);
    else
        report_pause(call);
}

void nnt_start_run_pause_or_resume(nnt_call *call)
{
    nnt_call_store(call, store_pause, apply_pause);
}

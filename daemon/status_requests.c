/* Requests about the daemon itself. */
#include <unistd.h>

#include "base/clock.h"
#include "daemon/allowance.h"
#include "daemon/connection.h"
#include "daemon/convert.h"
#include "daemon/requests.h"
#include "daemon/run.h"
#include "daemon/users.h"

void nnt_start_hello(nnt_call *call)
{
    if (call->request->hello->protocol < 1) {
        nnt_call_refuse(call, -EPROTO, "hello names no protocol; this daemon speaks 1 to %d",
                        NNT_PROTOCOL_VERSION);
        return;
    }
    nnt_connection_grant(call->connection, NNT_RIGHT_USE);
    Nnt__Pb__Hello hello = NNT__PB__HELLO__INIT;
    NNT_PB_SET(&hello, protocol, NNT_PROTOCOL_VERSION);
    hello.version = NNT_VERSION;
    call->reply.body_case = NNT__PB__REPLY__BODY_HELLO;
    call->reply.hello = &hello;
    nnt_call_finish(call);
}

static int read_status(nnt_call *call, nnt_store *store, nnt_error *err)
{
    nnt_store_usage usage;
    NNT_TRY(nnt_store_get_usage(store, call->user, &usage, err));
    Nnt__Pb__Status *status = nnt_message_new(&call->region, &nnt__pb__status__descriptor);
    if (!status)
        return nnt_fail_memory(err);
    NNT_PB_SET(status, models, usage.models);
    NNT_PB_SET(status, datasets, usage.datasets);
    NNT_PB_SET(status, stored_bytes, usage.stored_bytes);
    NNT_PB_SET(status, staged_bytes, usage.staged_bytes);
    size_t rss_bytes;
    if (nnt_user_is_admin(call->user) && uv_resident_set_memory(&rss_bytes) == 0)
        NNT_PB_SET(status, rss_bytes, rss_bytes);
    call->reply.body_case = NNT__PB__REPLY__BODY_STATUS;
    call->reply.status = status;
    return 0;
}

static void count_runs(const nnt_call *call, Nnt__Pb__Status *status)
{
    NNT_PB_SET(status, runs_running, 0);
    NNT_PB_SET(status, runs_queued, 0);
    const nnt_run *run;
    LIST_FOREACH (run, &call->service->runs, link) {
        if (run->user != call->user)
            continue;
        if (nnt_run_is_queued(run))
            status->runs_queued++;
        else if (run->phase == NNT_RUN_STARTING || run->phase == NNT_RUN_TRAINING)
            status->runs_running++;
    }
}

static void count_use(const nnt_call *call, Nnt__Pb__Status *status)
{
    const nnt_service *service = call->service;
    bool sees_all = nnt_user_is_admin(call->user);
    nnt_allowance_census memory = nnt_allowance_count(service, sees_all ? NULL : &call->user);
    size_t connections =
        sees_all ? service->n_connections : nnt_connection_count(service, call->user);
    NNT_PB_SET(status, connections, (uint32_t)connections);
    NNT_PB_SET(status, runners, sees_all ? (uint32_t)service->n_runners : memory.runners);
    NNT_PB_SET(status, reserved_bytes, memory.reserved_bytes);
    NNT_PB_SET(status, jobs_awaiting_memory, memory.starved);
}

static void state_quotas(const nnt_call *call, Nnt__Pb__Status *status)
{
    const nnt_config *config = call->service->config;
    NNT_PB_SET(status, user, call->user);
    NNT_PB_SET(status, administrator, nnt_user_is_admin(call->user));
    NNT_PB_SET(status, disk_quota_bytes, config->user_disk_bytes);
    NNT_PB_SET(status, memory_quota_bytes, nnt_user_memory_bytes(config, call->user));
    NNT_PB_SET(status, connection_quota, nnt_user_connections(config, call->user));
}

static void send_status(nnt_call *call)
{
    const nnt_service *service = call->service;
    Nnt__Pb__Status *status = call->reply.status;
    status->version = NNT_VERSION;
    status->state_dir = (char *)service->state_dir;
    NNT_PB_SET(status, pid, (uint32_t)getpid());
    NNT_PB_SET(status, uptime_ms,
               (uint64_t)((nnt_clock_seconds() - service->started_seconds) * 1000));
    NNT_PB_SET(status, threads, service->config->threads);
    NNT_PB_SET(status, allowance_bytes, service->config->memory_bytes);
    count_runs(call, status);
    count_use(call, status);
    state_quotas(call, status);
    nnt_call_finish(call);
}

void nnt_start_status(nnt_call *call)
{
    nnt_call_store(call, read_status, send_status);
}

/* The state of the daemon, as a result. */
#include "client/lib/client.h"

static bool fill_status(nnt_region *region, const void *message, void *info)
{
    (void)region;
    const Nnt__Pb__Status *status = message;
    *(nnt_status_info *)info = (nnt_status_info){
        .version = nnt_text_or_empty(status->version),
        .state_dir = nnt_text_or_empty(status->state_dir),
        .pid = status->pid,
        .threads = status->threads,
        .connections = status->connections,
        .runners = status->runners,
        .runs_running = status->runs_running,
        .runs_queued = status->runs_queued,
        .uptime_ms = status->uptime_ms,
        .rss_bytes = status->rss_bytes,
        .models = status->models,
        .datasets = status->datasets,
        .stored_bytes = status->stored_bytes,
        .allowance_bytes = status->allowance_bytes,
        .reserved_bytes = status->reserved_bytes,
        .jobs_awaiting_memory = status->jobs_awaiting_memory,
        .user = status->user,
        .administrator = status->administrator,
        .staged_bytes = status->staged_bytes,
        .disk_quota_bytes = status->disk_quota_bytes,
        .memory_quota_bytes = status->memory_quota_bytes,
        .connection_quota = status->connection_quota,
    };
    return true;
}

int nnt_status(nnt_client *client, nnt_status_info **status, nnt_error *err)
{
    static const nnt_result_type type = {sizeof(nnt_status_info), fill_status, NNT_REPLY(STATUS)};
    NNT_AUTO_RESULT nnt_status_info *info = NULL;
    NNT_TRY(
        nnt_client_call(client, NNT_REQUEST(STATUS, status, NNT_BODY_EMPTY), &type, &info, err));
    info->socket_path = nnt_region_format(nnt_result_region(info), "%s", client->socket_path);
    if (!info->socket_path)
        return nnt_fail_memory(err);
    if (status)
        *status = NNT_MOVE(info);
    return 0;
}

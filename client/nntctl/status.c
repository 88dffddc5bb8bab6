/* The status command. */
#include <inttypes.h>

#include "client/nntctl/command.h"
#include "client/nntctl/json.h"
#include "client/nntctl/results.h"
#include "client/nntctl/text.h"

static json_t *status_json(const nnt_status_info *status)
{
    return CTL_JSON(
        {"version", ctl_json_text(status->version)}, {"pid", ctl_json_whole(status->pid)},
        {"socket", ctl_json_text(status->socket_path)},
        {"state_dir", ctl_json_text(status->state_dir)},
        {"uptime_ms", ctl_json_whole(status->uptime_ms)},
        {"rss_bytes", ctl_json_whole(status->rss_bytes)},
        {"threads", ctl_json_whole(status->threads)},
        {"connections", ctl_json_whole(status->connections)},
        {"runners", ctl_json_whole(status->runners)},
        {"runs_running", ctl_json_whole(status->runs_running)},
        {"runs_queued", ctl_json_whole(status->runs_queued)},
        {"models", ctl_json_whole(status->models)}, {"datasets", ctl_json_whole(status->datasets)},
        {"stored_bytes", ctl_json_whole(status->stored_bytes)},
        {"allowance_bytes", ctl_json_whole(status->allowance_bytes)},
        {"reserved_bytes", ctl_json_whole(status->reserved_bytes)},
        {"jobs_awaiting_memory", ctl_json_whole(status->jobs_awaiting_memory)},
        {"user", ctl_json_whole(status->user)},
        {"administrator", json_boolean(status->administrator)},
        {"staged_bytes", ctl_json_whole(status->staged_bytes)},
        {"disk_quota_bytes", ctl_json_whole(status->disk_quota_bytes)},
        {"memory_quota_bytes", ctl_json_whole(status->memory_quota_bytes)},
        {"connection_quota", ctl_json_whole(status->connection_quota)});
}

static void say_quotas(const nnt_status_info *status)
{
    ctl_say_field("user", "%" PRIu32 "%s", status->user,
                  status->administrator ? ", an administrator" : "");
    ctl_phrase disk = ctl_size(status->disk_quota_bytes);
    ctl_say_field("quotas", "%s of disk, %s of memory, %s",
                  status->disk_quota_bytes ? disk.text : "any amount",
                  ctl_size(status->memory_quota_bytes).text,
                  ctl_count(status->connection_quota, "connection").text);
}

static int show_status(const ctl_call *call, nnt_error *err)
{
    NNT_AUTO(nnt_status_info) status = NULL;
    NNT_TRY(nnt_status(call->client, &status, err));
    if (call->json)
        return ctl_json_print(status_json(status), err);

    ctl_say_field("version", "%s", status->version);
    ctl_say_field("pid", "%" PRIu32, status->pid);
    ctl_say_field("socket", "%s", status->socket_path);
    ctl_say_field("state", "%s", status->state_dir);
    ctl_say_field("uptime", "%s", ctl_duration((double)status->uptime_ms / 1000).text);
    if (status->administrator)
        ctl_say_field("memory", "%s", ctl_size(status->rss_bytes).text);
    ctl_say_field("allowance", "%s for runners, %s in use", ctl_size(status->allowance_bytes).text,
                  ctl_size(status->reserved_bytes).text);
    if (status->jobs_awaiting_memory)
        ctl_say_field("waiting", "%s, for memory",
                      ctl_count(status->jobs_awaiting_memory, "job").text);
    ctl_say_field("threads", "%" PRIu32, status->threads);
    ctl_say_field("clients", "%" PRIu32, status->connections);
    ctl_say_field("runners", "%" PRIu32, status->runners);
    ctl_say_field("runs", "%" PRIu32 " running, %" PRIu32 " queued", status->runs_running,
                  status->runs_queued);
    ctl_say_field("stored", "%s, %s, %s", ctl_count(status->models, "model").text,
                  ctl_count(status->datasets, "dataset").text, ctl_size(status->stored_bytes).text);
    if (status->staged_bytes)
        ctl_say_field("uploading", "%s", ctl_size(status->staged_bytes).text);
    say_quotas(status);
    return 0;
}

const ctl_command ctl_status = {
    .name = "status",
    .summary = "Show the daemon's state",
    .run = show_status,
};

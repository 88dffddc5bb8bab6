/* The state of the daemon. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_STATUS_H
#define NNT_STATUS_H

#include <nnt/client.h>

NNT_BEGIN_C

/* Counts and use are the caller's own. An administrator gets connections, runners and memory for
 * all users together; for others, rss_bytes is 0. */
typedef struct nnt_status_info {
    const char *version; /* The daemon's. */
    const char *socket_path;
    const char *state_dir;
    uint32_t pid;
    uint32_t threads;
    uint32_t connections;
    uint32_t runners;
    uint32_t runs_running;
    uint32_t runs_queued;
    uint64_t uptime_ms;
    uint64_t rss_bytes;
    uint64_t models;
    uint64_t datasets;
    uint64_t stored_bytes;
    uint64_t allowance_bytes; /* Of memory, for all runners together. */
    uint64_t reserved_bytes;  /* The part of it that runners hold. */
    uint32_t jobs_awaiting_memory;
    uint32_t user;
    bool administrator;
    uint64_t staged_bytes;     /* Of uploads under way, which count against the quota too. */
    uint64_t disk_quota_bytes; /* 0 for none. */
    uint64_t memory_quota_bytes;
    uint32_t connection_quota;
} nnt_status_info;

int nnt_status(nnt_client *client, nnt_status_info **status, nnt_error *err);

NNT_END_C

#endif

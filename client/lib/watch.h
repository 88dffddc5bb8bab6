/* Watches a run until it ends, across restarts of the daemon. */
#pragma once

#include "client/lib/client.h"

typedef struct {
    /* Shown the run at the start and on each change. A failure ends the watch. It may be NULL. */
    int (*observe)(void *context, const nnt_run_info *run, nnt_error *err);
    void *context;
    bool wants_ticks; /* To be shown it a few times a second in between, too. */
} nnt_observer;

int nnt_watch(nnt_client *client, uint64_t id, nnt_observer observer, nnt_run_info **run,
              nnt_error *err);

bool nnt_run_has_ended(const nnt_run_info *run);

/* Whether that failure means that the daemon has ended, or is about to. */
bool nnt_is_daemon_away(int code);

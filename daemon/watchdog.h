/* Tells systemd at intervals that the daemon is alive, and what it is doing. */
#pragma once

#include <stdbool.h>

#include "daemon/store_thread.h"

/* Embedded in the service. The fields are private. */
typedef struct {
    uv_timer_t timer;
    nnt_task probe;
    bool probing;
    unsigned unanswered_beats;
} nnt_watchdog;

struct nnt_service;

/* Does nothing unless systemd wants it. Never keeps the loop alive. */
void nnt_watchdog_start(struct nnt_service *service);

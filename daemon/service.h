/* The running daemon: what its parts share. Only the loop's thread touches it, except for `config`
 * and `state_dir`, which never change. */
#pragma once

#include "daemon/config.h"
#include "daemon/listener.h"
#include "daemon/store_thread.h"
#include "daemon/watchdog.h"

typedef struct nnt_inference nnt_inference;

typedef struct nnt_service {
    const nnt_config *config;
    const char *state_dir; /* Absolute. */
    char *swap_dir;        /* Absolute. */
    double started_seconds;
    bool stopping;
    bool socket_activated; /* Then systemd starts it again when it is needed. */

    uv_loop_t loop;
    uv_signal_t signals[2];
    uv_timer_t idle_timer;
    uv_timer_t retry_timer; /* For runs whose end could not be stored. */
    uv_timer_t offer_timer;
    nnt_watchdog watchdog;
    uv_timer_t turn_timer; /* For runs that take turns. */
    nnt_listener *listener;
    nnt_store_thread *store;

    LIST_HEAD(, nnt_connection) connections;
    size_t n_connections;
    size_t most_connections; /* Since the heap was last trimmed. */
    LIST_HEAD(, nnt_run) runs;
    struct nnt_work *queue;
    struct nnt_claim *claims;
    nnt_inference *inference;
    struct nnt_tuner *tuner;
    struct nnt_conditions *conditions;
    struct nnt_background *background;
    struct nnt_open_trainer *trainers;
    struct nnt_expiry *expiry;
    size_t n_runners;
} nnt_service;

/* Serves until a signal or idleness ends it. */
int nnt_service_run(const nnt_config *config, nnt_error *err);

/* Call it when a connection or a run has come or gone. */
void nnt_service_review_idleness(nnt_service *service);

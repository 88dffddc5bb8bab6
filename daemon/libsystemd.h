/*
 * libsystemd, loaded only by a daemon that systemd has started. With the seven libraries that it
 * needs it takes 1 MiB, which every runner would pay out of its budget if nntd were linked to it.
 */
#pragma once

#include <stdbool.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-journal.h>

#include "base/error.h"

typedef struct {
    __typeof__(sd_listen_fds) *listen_fds;
    __typeof__(sd_is_socket_unix) *is_socket_unix;
    __typeof__(sd_notify) *notify;
    __typeof__(sd_watchdog_enabled) *watchdog_enabled;
    __typeof__(sd_journal_send) *journal_send;
} nnt_libsystemd;

/* Call it before any thread starts. Does nothing unless the environment is systemd's. */
int nnt_libsystemd_load(nnt_error *err);

/* NULL if it was not loaded. */
const nnt_libsystemd *nnt_libsystemd_get(void);

/* Whether this NAME=VALUE is one by which systemd addresses the daemon, and not its children. */
bool nnt_libsystemd_owns_variable(const char *assignment);

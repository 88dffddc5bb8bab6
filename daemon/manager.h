/* What the daemon takes from systemd and tells it. Without systemd, all of this does nothing. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Call it first, before any thread starts. Lines about runs then reach the journal with fields. */
int nnt_manager_attach(nnt_error *err);

/* The listening socket that systemd has passed, or -1. */
int nnt_manager_take_socket(int *fd, nnt_error *err);

/* Tells those who wait on systemd's socket why the daemon cannot start. Left there, they would wait
 * for ever, while systemd started it for them again and again. */
void nnt_manager_turn_clients_away(const nnt_error *why);

/* Sends assignments as sd_notify() takes them. They must not hold users' text. */
void nnt_manager_notify(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Asks for this much more time to start or to stop. */
void nnt_manager_extend_timeout(uint64_t duration_ms);

/* How long systemd waits for a sign of life, or 0 if it wants none. */
uint64_t nnt_manager_watchdog_ms(void);

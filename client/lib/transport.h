/* Frames on a socket that never blocks: all waiting is nnt_wait()'s. A wait that lasts
 * `timeout_ms`, unless that is 0, fails with -ETIMEDOUT. Once the peer has gone, all fail with
 * -ECONNRESET. */
#pragma once

#include "proto/frame.h"
#include "proto/nnt.pb-c.h"

/* Fails with -ECONNREFUSED if nothing listens there. */
int nnt_transport_connect(const char *path, uint64_t timeout_ms, int *fd, nnt_error *err);

/* `shared_fd` goes with the frame, unless it is -1. */
int nnt_transport_send(int fd, const Nnt__Pb__Request *request, int shared_fd, uint64_t timeout_ms,
                       nnt_error *err);

int nnt_transport_receive(int fd, uint64_t timeout_ms, Nnt__Pb__Reply **reply, nnt_error *err);

/* When a time-out that starts now ends, by nnt_clock_seconds(). */
double nnt_deadline_after(uint64_t timeout_ms);

int nnt_fail_timeout(uint64_t timeout_ms, nnt_error *err);

/* After an upgrade, the daemon of version 0.1 may still be running. It refuses a request that it
 * does not know, but ignores a field that it does not know. */
#pragma once

#include "proto/frame.h"
#include "proto/nnt.pb-c.h"

/* Fails with -ENOTSUP if a daemon of that protocol would ignore part of what is asked. */
int nnt_check_daemon_understands(uint32_t protocol, const Nnt__Pb__Request *request,
                                 nnt_error *err);

/* Starts the user's own daemon. */
#pragma once

#include "client/lib/link.h"

/* Opens `link` to a daemon at `socket_path`, starting one unless another process just has. */
int nnt_launch_daemon(nnt_link *link, const char *socket_path, nnt_error *err);

/* Confines a runner, which parses users' models and runs plugins' code. */
#pragma once

#include "base/error.h"

/*
 * For good, takes away the process's privileges, the network, other processes, and all files but
 * the system's libraries and these two folders, either of which may be NULL. Open descriptors go on
 * working. The process must have one thread. A mechanism that the kernel lacks is left out.
 */
int nnt_sandbox_enter(const char *plugin_dir, const char *swap_dir, nnt_error *err);

/* For the daemon as it starts: logs what the sandbox cannot do here. Paths are absolute. */
void nnt_sandbox_log_gaps(const char *state_dir, const char *plugin_dir, const char *swap_dir);

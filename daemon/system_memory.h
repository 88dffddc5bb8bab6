/* How much memory the system can spare. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* The lowest limit of this process's cgroups or, if that is less, the available memory; less a
 * margin for the daemon itself. `root` is put before the paths in /proc and /sys. */
int nnt_default_allowance(const char *root, uint64_t *size_bytes, nnt_error *err);

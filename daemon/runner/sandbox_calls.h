/* The part of the sandbox that limits system calls, with seccomp. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

bool nnt_sandbox_can_limit_calls(void);
int nnt_sandbox_limit_calls(nnt_error *err);

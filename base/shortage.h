/* Tells a shortage from bad input, after a library that reports both alike. Clear errno before the
 * call, and ask only once it has failed: an allocation that succeeds may set errno too. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

static inline bool nnt_errno_is_shortage(void)
{
    return errno == ENOMEM || errno == EMFILE || errno == ENFILE;
}

/* As nnt_fail(), unless errno tells of a shortage, which is then the cause that it gives. */
#define nnt_fail_unless_short(err, code, ...)                                                      \
    (nnt_errno_is_shortage() ? nnt_fail_errno((err), "cannot read it")                             \
                             : nnt_fail((err), (code), __VA_ARGS__))

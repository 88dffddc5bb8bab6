/* Formats error messages into the caller's fixed buffer. */
#include "base/error.h"

#include <stdio.h>
#include <string.h>

void nnt_error_vset(nnt_error *err, int code, const char *format, va_list args)
{
    if (!err)
        return;
    /* Formatted aside, since an argument may be the old message. */
    char message[sizeof err->message];
    vsnprintf(message, sizeof message, format, args);
    memcpy(err->message, message, strlen(message) + 1);
    err->code = code;
}

void nnt_error_set(nnt_error *err, int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    nnt_error_vset(err, code, format, args);
    va_end(args);
}

void nnt_error_prefix(nnt_error *err, const char *format, ...)
{
    if (!err)
        return;
    nnt_error context;
    va_list args;
    va_start(args, format);
    nnt_error_vset(&context, 0, format, args);
    va_end(args);
    nnt_error_set(err, err->code, "%s: %s", context.message, err->message);
}

int nnt_error_set_errno(nnt_error *err, const char *format, ...)
{
    int code = nnt_negative(-errno);
    nnt_error context;
    va_list args;
    va_start(args, format);
    nnt_error_vset(&context, 0, format, args);
    va_end(args);

    char buffer[128];
    nnt_error_set(err, code, "%s: %s", context.message, strerror_r(-code, buffer, sizeof buffer));
    return code;
}

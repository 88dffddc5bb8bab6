/* Fills an nnt_error. Every function accepts NULL for it, and returns the error's code. */
#pragma once

#include <errno.h>
#include <nnt/types.h>
#include <stdarg.h>

#define NNT_PRINTF(format_index, first_index)                                                      \
    __attribute__((format(printf, format_index, first_index)))

void nnt_error_vset(nnt_error *err, int code, const char *format, va_list args) NNT_PRINTF(3, 0);
void nnt_error_set(nnt_error *err, int code, const char *format, ...) NNT_PRINTF(3, 4);
void nnt_error_prefix(nnt_error *err, const char *format, ...) NNT_PRINTF(2, 3);
int nnt_error_set_errno(nnt_error *err, const char *format, ...) NNT_PRINTF(2, 3);

/* These are macros so that compilers and analysers see that a failure never returns 0. */

/* Sets the message. `code` is a negative errno, and is evaluated twice. */
#define nnt_fail(err, code, ...) (nnt_error_set((err), (code), __VA_ARGS__), (code))

/* Puts "context: " before the message that a callee left. */
#define nnt_fail_within(err, code, ...) (nnt_error_prefix((err), __VA_ARGS__), (code))

/* Sets "context: what errno means". */
#define nnt_fail_errno(err, ...) nnt_negative(nnt_error_set_errno((err), __VA_ARGS__))

#define nnt_fail_memory(err) nnt_fail((err), -ENOMEM, "out of memory")

/* Returns from the calling function if `call` fails. */
#define NNT_TRY(call)                                                                              \
    do {                                                                                           \
        int nnt_try_rc = (call);                                                                   \
        if (nnt_try_rc < 0)                                                                        \
            return nnt_try_rc;                                                                     \
    } while (0)

static inline int nnt_negative(int code)
{
    return code < 0 ? code : -EIO;
}

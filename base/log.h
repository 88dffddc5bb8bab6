/* Lines on standard error, for the daemon and its runners. */
#pragma once

typedef enum {
    NNT_LOG_ERROR,
    NNT_LOG_WARNING,
    NNT_LOG_INFO,
} nnt_log_level;

/* Writes one line, whole, from any thread. */
void nnt_log(nnt_log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Replaces control characters by '?', so that users' text cannot forge a line or drive a
 * terminal. */
void nnt_text_make_printable(char *text);

/* Lines on standard error, for the daemon and its runners. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    NNT_LOG_ERROR,
    NNT_LOG_WARNING,
    NNT_LOG_INFO,
} nnt_log_level;

/* Writes one line, whole, from any thread. */
void nnt_log(nnt_log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Likewise, for a line about a user's run, which the journal can then find by either. */
void nnt_log_run(nnt_log_level level, uint32_t user, uint64_t run, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Whether standard error leads to systemd's journal. Lines then begin with their priority. */
bool nnt_log_goes_to_journal(void);

/* Takes the lines about runs, with their syslog priority. After false, a line is written as usual.
 * Set it before any thread starts. */
typedef bool nnt_log_run_sink(int priority, uint32_t user, uint64_t run, const char *text);
void nnt_log_set_run_sink(nnt_log_run_sink *sink);

/* Replaces control characters by '?', so that users' text cannot forge a line or drive a
 * terminal. */
void nnt_text_make_printable(char *text);

/* Time. */
#pragma once

#include <stdint.h>

/* Seconds on a clock that never jumps, for measuring intervals. */
double nnt_clock_seconds(void);

/* Milliseconds since 1970, for records. */
int64_t nnt_clock_unix_ms(void);

/* Values from text. Each function takes the whole text or fails, whatever the locale. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool nnt_parse_u64(const char *text, uint64_t *out);

/* A finite decimal number. */
bool nnt_parse_double(const char *text, double *out);

/* true, yes, on, 1 or their opposites, in any letter case. */
bool nnt_parse_bool(const char *text, bool *out);

/* Values from text. Each function takes the whole text or fails, whatever the locale. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool nnt_parse_u64(const char *text, uint64_t *out);

/* A finite decimal number. */
bool nnt_parse_double(const char *text, double *out);

/* true, yes, on, 1 or their opposites, in any letter case. */
bool nnt_parse_bool(const char *text, bool *out);

/* A number of bytes above 0, such as 4096, 64M, 64MiB or 1.5g, in powers of 1024. */
bool nnt_parse_size(const char *text, uint64_t *size_bytes);

#define NNT_SIZE_EXPECTED "a size such as 64M or 1.5G"

/* For naming a least budget: rounded up, so that the figure works when it is typed with an M. */
static inline uint64_t nnt_whole_mebibytes(uint64_t size_bytes)
{
    return (size_bytes >> 20) + (size_bytes % (1 << 20) != 0);
}

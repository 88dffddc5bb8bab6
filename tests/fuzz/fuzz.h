/* What every fuzz target shares. A target reports a fault by crashing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/error.h"

/* Each target defines it, and returns 0. The replay programs give each target's its own name. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

_Noreturn void fuzz_fail(const char *format, ...) NNT_PRINTF(1, 2);

/* Does the target's work, which may refuse the input, but must then say why. */
typedef int fuzz_work(const uint8_t *data, size_t size_bytes, nnt_error *err);
int fuzz_try(fuzz_work *work, const uint8_t *data, size_t size_bytes);

/* How many inputs were not refused, which shows that a corpus gets past the first checks. */
size_t fuzz_accepted_count(void);

/* A path in this process's scratch folder, for the caller to free(). */
char *fuzz_path(const char *name);

/* Writes a file there, and gives its path likewise. */
char *fuzz_write(const char *name, const uint8_t *data, size_t size_bytes);

/* Removes a file or a whole folder. */
void fuzz_remove(const char *path);

/* A descriptor of a nameless file with these contents, for the caller to close. */
int fuzz_open(const uint8_t *data, size_t size_bytes);

/* Reads a file of samples as the client would, for the targets of the data formats. */
#pragma once

#include "tests/fuzz/fuzz.h"

/* As a dataset. The extension of `name` may decide the format. */
int fuzz_samples(const char *name, const uint8_t *data, size_t size_bytes, nnt_error *err);

/* As a dataset, and also as one tensor. */
int fuzz_array(const char *name, const uint8_t *data, size_t size_bytes, nnt_error *err);

/* A CSV file or one of its kin. */
#include "tests/fuzz/samples.h"

static int read_file(const uint8_t *data, size_t size_bytes, nnt_error *err)
{
    return fuzz_samples("table.csv", data, size_bytes, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    return fuzz_try(read_file, data, size_bytes);
}

/* Reads sources to their end, or to a bound that keeps each input quick. */
#include "tests/fuzz/samples.h"

#include "client/lib/data/source.h"

enum {
    BATCH_BYTES = 4 << 10,
    MAX_READ_BYTES = 1 << 20,
};

int fuzz_samples(const char *name, const uint8_t *data, size_t size_bytes, nnt_error *err)
{
    NNT_AUTO_FREE char *path = fuzz_write(name, data, size_bytes);
    NNT_AUTO(nnt_source) source = NULL;
    NNT_TRY(nnt_source_open(path, &(nnt_source_options){0}, &source, err));
    size_t count;
    while ((count = nnt_source_batch(source, BATCH_BYTES)) > 0 &&
           (source->position + count) * source->record_bytes <= MAX_READ_BYTES) {
        NNT_AUTO_FREE void *records = nnt_malloc(count * source->record_bytes);
        if (!records)
            return nnt_fail_memory(err);
        NNT_TRY(nnt_source_read(source, count, records, err));
    }
    return 0;
}

int fuzz_array(const char *name, const uint8_t *data, size_t size_bytes, nnt_error *err)
{
    int rc = fuzz_samples(name, data, size_bytes, err);
    NNT_AUTO_FREE char *path = fuzz_path(name);
    nnt_tensor tensor = {0};
    NNT_TRY(nnt_tensor_load(path, NULL, &tensor, err));
    nnt_tensor_clear(&tensor);
    return rc;
}

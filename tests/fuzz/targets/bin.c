/* A .bin file of weights. */
#include "engine/formats/bin.h"

#include "base/io.h"
#include "tests/fuzz/models.h"

static int load(nnt_session *session, int fd, nnt_error *err)
{
    return nnt_bin_read(session, fd, &(nnt_bin_tail){0}, err);
}

static int add_weights(const uint8_t *data, size_t size_bytes, nnt_error *err)
{
    NNT_AUTO_CLOSE int fd = fuzz_open(data, size_bytes);
    return fuzz_weights(load, fd, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    return fuzz_try(add_weights, data, size_bytes);
}

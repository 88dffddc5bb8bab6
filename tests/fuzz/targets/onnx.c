/* An ONNX file. */
#include "tests/fuzz/models.h"

static int add_model(const uint8_t *data, size_t size_bytes, nnt_error *err)
{
    return fuzz_network(nnt_onnx_skeleton, data, size_bytes, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    return fuzz_try(add_model, data, size_bytes);
}

/* A model's sections, as a runner gets them. They are written as INI, so that models are seeds. */
#include <string.h>

#include "tests/fuzz/models.h"

static int add_model(const uint8_t *data, size_t size_bytes, nnt_error *err)
{
    NNT_AUTO_FREE char *text = strndup((const char *)data, size_bytes);
    if (!text)
        return nnt_fail_memory(err);
    nnt_description *description;
    NNT_TRY(fuzz_describe(text, &description, err));
    return fuzz_model(description, NULL, -1, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    return fuzz_try(add_model, data, size_bytes);
}

/* A model's INI text, as the client reads it. The files that it names are not opened. */
#include "client/lib/description.h"
#include "client/lib/model_files.h"
#include "tests/fuzz/fuzz.h"

static int read_model(const uint8_t *data, size_t size_bytes, nnt_error *err)
{
    NNT_AUTO_FREE char *path = fuzz_write("model.ini", data, size_bytes);
    NNT_AUTO_REGION region = {0};
    Nnt__Pb__Description *description;
    NNT_TRY(nnt_description_read(path, &region, &description, &(nnt_ini_warnings){0}, err));
    NNT_AUTO_SETTINGS settings = {0};
    NNT_TRY(nnt_model_files_anchor(description, &settings, "/models", &region, err));
    nnt_model_files files;
    NNT_TRY(nnt_model_files_read(description, &settings, &region, &files, err));
    nnt_model_files_prune(&files, description);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    return fuzz_try(read_model, data, size_bytes);
}

/* A safetensors file, as weights for a model and as a whole model. */
#include "engine/formats/safetensors/safetensors.h"

#include "base/io.h"
#include "tests/fuzz/models.h"

static int load_over_base(nnt_session *session, int fd, nnt_error *err)
{
    return nnt_safetensors_read(session, fd, true, &(nnt_safetensors_warnings){0}, err);
}

static int load_whole(nnt_session *session, int fd, nnt_error *err)
{
    return nnt_safetensors_read(session, fd, false, &(nnt_safetensors_warnings){0}, err);
}

static int add_model(const uint8_t *data, size_t size_bytes, nnt_error *err)
{
    NNT_AUTO_CLOSE int fd = fuzz_open(data, size_bytes);
    int rc = fuzz_weights(load_over_base, fd, err);
    NNT_AUTO(nnt_description) description = nnt_description_new();
    if (!description)
        return nnt_fail_memory(err);
    NNT_TRY(nnt_safetensors_read_description(fd, "model.safetensors", description, err));
    NNT_TRY(fuzz_model(NNT_MOVE(description), load_whole, fd, err));
    return rc;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    return fuzz_try(add_model, data, size_bytes);
}

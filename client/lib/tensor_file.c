/* Whole tensors to and from files. */
#include <string.h>

#include "client/lib/data/formats.h"
#include "client/lib/options.h"
#include "client/lib/output_file.h"
#include "client/lib/tensor.h"

int nnt_tensor_load(const char *path, nnt_options options, nnt_tensor *tensor, nnt_error *err)
{
    uint64_t limit = UINT64_MAX;
    float scale = 0;
    const nnt_option known[] = {
        {"limit", nnt_option_positive_u64, &limit, NULL},
        {"scale", nnt_option_scale, &scale, NULL},
        {0},
    };
    NNT_TRY(nnt_options_parse(options, known, NULL, err));
    NNT_AUTO(nnt_source) source = NULL;
    NNT_TRY(nnt_source_open_array(path, &source, err));

    const nnt_source_field *field = &source->fields[0];
    uint64_t samples = source->samples < limit ? source->samples : limit;
    NNT_AUTO_FREE void *data = NULL;
    if (samples <= SIZE_MAX / 2 / source->record_bytes)
        data = nnt_malloc((size_t)samples * source->record_bytes);
    if (!data)
        return nnt_fail(err, -ENOMEM, "%s is too large to hold: out of memory", path);
    NNT_TRY(nnt_source_read(source, (size_t)samples, data, err));

    *tensor = (nnt_tensor){
        .data = NNT_MOVE(data),
        .dtype = field->dtype,
        .scale = scale != 0 ? scale : field->scale,
        .shape = {.rank = field->shape.rank + 1, .dims = {(size_t)samples}},
    };
    memcpy(tensor->shape.dims + 1, field->shape.dims, field->shape.rank * sizeof(size_t));
    return 0;
}

int nnt_tensor_save(const char *path, const nnt_tensor *tensor, nnt_error *err)
{
    size_t size_bytes;
    NNT_TRY(nnt_tensor_check(tensor, &size_bytes, err));
    char header[NNT_NPY_HEADER_MAX_BYTES];
    size_t header_bytes = nnt_npy_format_header(tensor, header);

    NNT_AUTO(nnt_output_file) file = NULL;
    NNT_TRY(nnt_output_file_new(path, &file, err));
    NNT_TRY(nnt_output_file_write(file, header, header_bytes, err));
    NNT_TRY(nnt_output_file_write(file, tensor->data, size_bytes, err));
    return nnt_output_file_commit(file, err);
}

/* NNTrainer's .dat: float32 records with no header, each a model's inputs and then its labels. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/text.h"
#include "client/lib/data/formats.h"

static bool has_name(const char *name)
{
    return nnt_path_has_extension(name, ".dat");
}

static void free_descriptor(void *state)
{
    nnt_close(state);
    free(state);
}

static int read_records(nnt_source *source, size_t count, void *records, nnt_error *err)
{
    int rc = nnt_read_all(*(int *)source->state, records, count * source->record_bytes);
    if (rc == -ENODATA)
        return nnt_fail(err, rc, "%s was truncated while it was being read", source->name);
    return rc < 0 ? nnt_fail_errno(err, "cannot read %s", source->name) : 0;
}

static int count_records(nnt_source *source, const struct stat *about, const char *model,
                         nnt_error *err)
{
    if (!S_ISREG(about->st_mode))
        return nnt_fail(err, -EINVAL, "%s is not a regular file", source->name);
    uint64_t size_bytes = (uint64_t)about->st_size;
    if (size_bytes == 0)
        return nnt_fail(err, -ENODATA, "%s is empty", source->name);
    source->samples = size_bytes / source->record_bytes;
    if (size_bytes % source->record_bytes != 0)
        return nnt_fail(err, -EINVAL,
                        "%s is truncated or for another model: \"%s\" takes records of %zu bytes, "
                        "and %" PRIu64 " bytes are left over after %" PRIu64 " of them",
                        source->name, model, source->record_bytes,
                        size_bytes % source->record_bytes, source->samples);
    return 0;
}

static int open_named(nnt_source *source, const nnt_source_options *options, nnt_error *err)
{
    NNT_TRY(nnt_source_add_model_fields(source, options->model, err));
    int *fd = nnt_malloc(sizeof *fd);
    if (!fd)
        return nnt_fail_memory(err);
    source->state = fd;
    source->free_state = free_descriptor;
    source->read = read_records;

    struct stat about;
    *fd = open(source->name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (*fd < 0 || fstat(*fd, &about) < 0)
        return nnt_fail_errno(err, "cannot read %s", source->name);
    return count_records(source, &about, options->model->name, err);
}

const nnt_data_format nnt_data_raw = {.has_name = has_name, .open_named = open_named};

/* Reads .bin files, a block at a time. */
#include "engine/formats/bin.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "base/checked.h"
#include "base/io.h"
#include "engine/formats/bin_layout.h"
#include "engine/network/network.h"

typedef struct {
    const nnt_machine *machine;
    const nnt_variables *variables;
    int fd;
    uint64_t offset;
} reader;

typedef struct {
    uint64_t weight_bytes;
    uint64_t moment_bytes;
    bool any_half;
} model_sizes;

typedef struct {
    bool moments;
    bool trailer;
    uint64_t size_bytes;
} file_parts;

static uint64_t moment_bytes_of(const nnt_variable *weight)
{
    return (uint64_t)nnt_shape_count(&weight->type.shape) * sizeof(float);
}

static model_sizes sizes_of(const nnt_variables *variables)
{
    model_sizes sizes = {0};
    for (size_t i = 0; i < variables->count; i++) {
        const nnt_variable *variable = variables->items[i];
        uint64_t count = nnt_shape_count(&variable->type.shape);
        if (nnt_bin_holds(variable))
            sizes.weight_bytes += count * nnt_bin_element_bytes(variable);
        if (nnt_bin_has_moments(variable))
            sizes.moment_bytes += NNT_BIN_MOMENTS * moment_bytes_of(variable);
        sizes.any_half |= variable->half;
    }
    return sizes;
}

static int refuse_size(const model_sizes *sizes, uint64_t file_bytes, nnt_error *err)
{
    return nnt_fail(err, -EINVAL,
                    "the file has %" PRIu64 " bytes, but the model needs %" PRIu64
                    " for its %sweights, and 4, 8, 12 or %" PRIu64 " more may follow; is it %s?",
                    file_bytes, sizes->weight_bytes, sizes->any_half ? "FP16 " : "",
                    NNT_BIN_TAG_BYTES + sizes->moment_bytes + sizeof(nnt_bin_trailer),
                    file_bytes < sizes->weight_bytes ? "truncated" : "for another model");
}

/* Checks that what follows the weights is one of the tails that NNTrainer writes. */
static int find_parts(const reader *in, file_parts *parts, nnt_error *err)
{
    struct stat status;
    if (fstat(in->fd, &status) < 0)
        return nnt_fail_errno(err, "cannot find the file's size");
    uint64_t file_bytes = (uint64_t)status.st_size;
    parts->size_bytes = file_bytes;
    model_sizes sizes = sizes_of(in->variables);
    if (file_bytes < sizes.weight_bytes)
        return refuse_size(&sizes, file_bytes, err);
    char tag[NNT_BIN_TAG_BYTES] = {0};
    uint64_t left = file_bytes - sizes.weight_bytes;
    if (left >= sizeof tag && nnt_pread_all(in->fd, tag, sizeof tag, sizes.weight_bytes) < 0)
        return nnt_fail_errno(err, "cannot read what follows the weights");
    bool tagged = memcmp(tag, NNT_BIN_TAG, sizeof tag) == 0;
    if (tagged)
        left -= sizeof tag;

    parts->moments = tagged && left == sizes.moment_bytes + sizeof(nnt_bin_trailer);
    parts->trailer = parts->moments || left == sizeof(nnt_bin_trailer);
    if (left == 0 || parts->trailer)
        return 0;
    if (!tagged && (left == sizeof tag || left == sizeof tag + sizeof(nnt_bin_trailer) ||
                    left == sizeof tag + sizes.moment_bytes + sizeof(nnt_bin_trailer)))
        return nnt_fail(err, -EINVAL,
                        "the file has %" PRIu64 " bytes, and the model needs %" PRIu64
                        " for its weights, but the rest does not start with \"" NNT_BIN_TAG
                        "\"; is it for another model?",
                        file_bytes, sizes.weight_bytes);
    return refuse_size(&sizes, file_bytes, err);
}

bool nnt_bin_fits(const nnt_model *model, int fd)
{
    reader in = {.variables = &model->variables, .fd = fd};
    return find_parts(&in, &(file_parts){0}, NULL) == 0;
}

static int read_block(reader *in, const nnt_variable *variable, size_t count, float *values,
                      nnt_error *err)
{
    uint16_t halves[NNT_BIN_BLOCK_ELEMENTS];
    void *target = variable->half ? (void *)halves : values;
    size_t size_bytes = count * nnt_bin_element_bytes(variable);
    if (nnt_pread_all(in->fd, target, size_bytes, in->offset) < 0)
        return nnt_fail_errno(err, "cannot read %s", variable->name);
    if (variable->half)
        in->machine->kernels->half->unpack(count, halves, values);
    in->offset += size_bytes;
    return 0;
}

static int read_variable(reader *in, const nnt_variable *variable, bool squares, nnt_error *err)
{
    float block[NNT_BIN_BLOCK_ELEMENTS];
    size_t total = nnt_shape_count(&variable->type.shape);
    bool is_mask = nnt_stored_array_is_mask(variable->stored);
    for (size_t first = 0; first < total; first += NNT_COUNT(block)) {
        size_t count = nnt_min(NNT_COUNT(block), total - first);
        NNT_TRY(read_block(in, variable, count, block, err));
        for (size_t i = 0; i < count; i++) {
            if (is_mask ? isnan(block[i]) : !isfinite(block[i]))
                return nnt_fail(err, -EINVAL, "value %zu of %s is not a finite number", first + i,
                                variable->name);
            if (squares && block[i] < 0)
                return nnt_fail(err, -EINVAL, "value %zu of %s is negative, but is a mean square",
                                first + i, variable->name);
        }
        nnt_arena_write(in->machine->arena, variable, first, count, block);
    }
    return 0;
}

static int read_moments(reader *in, bool *any_kept, nnt_error *err)
{
    in->offset += NNT_BIN_TAG_BYTES;
    for (size_t i = 0; i < in->variables->count; i++) {
        const nnt_variable *weight = in->variables->items[i];
        for (size_t which = 0; nnt_bin_has_moments(weight) && which < NNT_BIN_MOMENTS; which++) {
            const nnt_variable *moment = nnt_bin_moment(weight, which);
            if (moment)
                NNT_TRY(read_variable(in, moment, which == 1, err));
            else
                in->offset += moment_bytes_of(weight);
            *any_kept |= moment != NULL;
        }
    }
    return 0;
}

int nnt_bin_read(nnt_session *session, int fd, nnt_bin_tail *tail, nnt_error *err)
{
    const nnt_model *model = nnt_session_model(session);
    reader in = {nnt_session_machine(session), &model->variables, fd, 0};
    file_parts parts = {0};
    NNT_TRY(find_parts(&in, &parts, err));

    for (size_t i = 0; i < in.variables->count; i++) {
        if (nnt_bin_holds(in.variables->items[i]))
            NNT_TRY(read_variable(&in, in.variables->items[i], false, err));
    }
    bool moments = false;
    if (parts.moments)
        NNT_TRY(read_moments(&in, &moments, err));
    nnt_bin_trailer trailer = {0};
    if (parts.trailer &&
        nnt_pread_all(fd, &trailer, sizeof trailer, parts.size_bytes - sizeof trailer) < 0)
        return nnt_fail_errno(err, "cannot read the trailer");
    *tail =
        (nnt_bin_tail){nnt_bin_epoch_from_file(model, trailer.epoch), trailer.iteration, moments};
    return 0;
}

/* Reads and writes .bin files, a block at a time. */
#include "engine/formats/bin.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "base/checked.h"
#include "base/io.h"

enum {
    BLOCK_ELEMENTS = 16384,
    TAG_BYTES = 4,
    TRAILER_BYTES = 8
};

static const char adam_tag[TAG_BYTES] = {'a', 'd', 'a', 'm'};

typedef struct {
    uint64_t weight_bytes;
    uint64_t moment_bytes;
} bin_sizes;

static bin_sizes sizes_of(const nnt_variables *variables)
{
    bin_sizes sizes = {0};
    for (size_t i = 0; i < variables->count; i++) {
        const nnt_variable *variable = variables->items[i];
        if (variable->role != NNT_OPTIMIZER_STATE)
            sizes.weight_bytes += nnt_type_bytes(&variable->type);
        if (variable->trained)
            sizes.moment_bytes += 2 * (uint64_t)nnt_type_bytes(&variable->type);
    }
    return sizes;
}

static int read_variable(nnt_arena *arena, const nnt_variable *variable, int fd, uint64_t *offset,
                         nnt_error *err)
{
    float block[BLOCK_ELEMENTS];
    size_t total = nnt_shape_count(&variable->type.shape);
    for (size_t first = 0; first < total; first += BLOCK_ELEMENTS) {
        size_t count = nnt_min(BLOCK_ELEMENTS, total - first);
        if (nnt_pread_all(fd, block, count * sizeof *block, *offset) < 0)
            return nnt_fail_errno(err, "cannot read %s", variable->name);
        for (size_t i = 0; i < count; i++) {
            if (!isfinite(block[i]))
                return nnt_fail(err, -EINVAL, "value %zu of %s is not a finite number", first + i,
                                variable->name);
        }
        nnt_arena_write(arena, variable, first, count, block);
        *offset += count * sizeof *block;
    }
    return 0;
}

/* Checks that what follows the weights is one of the tails that NNTrainer writes. */
static int read_tail(int fd, bin_sizes sizes, uint64_t file_bytes, nnt_bin_counters *counters,
                     nnt_error *err)
{
    uint64_t tail_bytes = file_bytes - sizes.weight_bytes;
    char tag[TAG_BYTES];
    bool tagged = nnt_pread_all(fd, tag, sizeof tag, sizes.weight_bytes) == 0 &&
                  memcmp(tag, adam_tag, sizeof tag) == 0;
    if (tagged)
        tail_bytes -= TAG_BYTES;
    if (tagged && tail_bytes == sizes.moment_bytes + TRAILER_BYTES)
        tail_bytes = TRAILER_BYTES;
    if (file_bytes < sizes.weight_bytes || (tail_bytes != 0 && tail_bytes != TRAILER_BYTES))
        return nnt_fail(err, -EINVAL,
                        "the file has %" PRIu64 " bytes, but the model needs %" PRIu64
                        " for its weights, and 4, 8, 12 or %" PRIu64 " more may follow; is it %s?",
                        file_bytes, sizes.weight_bytes,
                        TAG_BYTES + sizes.moment_bytes + TRAILER_BYTES,
                        file_bytes < sizes.weight_bytes ? "truncated" : "for another model");

    uint32_t trailer[2] = {0};
    if (tail_bytes && nnt_pread_all(fd, trailer, sizeof trailer, file_bytes - sizeof trailer) < 0)
        return nnt_fail_errno(err, "cannot read the trailer");
    *counters = (nnt_bin_counters){trailer[0], trailer[1]};
    return 0;
}

int nnt_bin_read(nnt_session *session, int fd, nnt_bin_counters *counters, nnt_error *err)
{
    const nnt_variables *variables = &nnt_session_model(session)->variables;
    struct stat status;
    if (fstat(fd, &status) < 0)
        return nnt_fail_errno(err, "cannot find the file's size");
    NNT_TRY(read_tail(fd, sizes_of(variables), (uint64_t)status.st_size, counters, err));

    nnt_arena *arena = nnt_session_machine(session)->arena;
    uint64_t offset = 0;
    for (size_t i = 0; i < variables->count; i++) {
        if (variables->items[i]->role != NNT_OPTIMIZER_STATE)
            NNT_TRY(read_variable(arena, variables->items[i], fd, &offset, err));
    }
    return 0;
}

static int write_variable(const nnt_arena *arena, const nnt_variable *variable,
                          const nnt_writer *writer, nnt_error *err)
{
    float block[BLOCK_ELEMENTS];
    size_t total = nnt_shape_count(&variable->type.shape);
    for (size_t first = 0; first < total; first += BLOCK_ELEMENTS) {
        size_t count = nnt_min(BLOCK_ELEMENTS, total - first);
        nnt_arena_read(arena, variable, first, count, block);
        NNT_TRY(writer->write(writer->context, block, count * sizeof *block, err));
    }
    return 0;
}

int nnt_bin_write(const nnt_session *session, const nnt_bin_counters *counters,
                  const nnt_writer *writer, nnt_error *err)
{
    const nnt_model *model = nnt_session_model(session);
    const nnt_arena *arena = nnt_session_machine(session)->arena;
    for (size_t i = 0; i < model->variables.count; i++) {
        if (model->variables.items[i]->role != NNT_OPTIMIZER_STATE)
            NNT_TRY(write_variable(arena, model->variables.items[i], writer, err));
    }
    if (strcmp(model->optimizer.type, "adam") == 0)
        NNT_TRY(writer->write(writer->context, adam_tag, sizeof adam_tag, err));
    uint32_t trailer[2] = {(uint32_t)counters->epoch, (uint32_t)counters->iteration};
    return writer->write(writer->context, trailer, sizeof trailer, err);
}

/* IDX, the format of MNIST: two zero bytes, a type, a rank, and then big-endian dims and values. */
#include <endian.h>

#include "client/lib/data/array.h"

enum {
    TYPE_BYTE = 2,
    RANK_BYTE = 3,
};

static const nnt_element *element_of(uint8_t type)
{
    static const char *const codes[] = {
        [0x08] = "u1", [0x09] = "i1", [0x0B] = "i2", [0x0C] = "i4", [0x0D] = "f4", [0x0E] = "f8",
    };
    return type < NNT_COUNT(codes) && codes[type] ? nnt_element_find(codes[type]) : NULL;
}

static bool has_magic(const uint8_t magic[NNT_STREAM_MAGIC_BYTES])
{
    return magic[0] == 0 && magic[1] == 0 && element_of(magic[TYPE_BYTE]);
}

static int open_stream(nnt_source *source, nnt_stream **stream, nnt_error *err)
{
    const uint8_t *magic = (*stream)->magic;
    nnt_array_layout layout = {.element = element_of(magic[TYPE_BYTE]),
                               .big_endian = true,
                               .shape.rank = magic[RANK_BYTE]};
    if (layout.shape.rank > NNT_MAX_RANK)
        return nnt_fail(err, -EINVAL, "%s has %zu axes, and the limit is %d", source->name,
                        layout.shape.rank, NNT_MAX_RANK);
    for (size_t axis = 0; axis < layout.shape.rank; axis++) {
        uint32_t length;
        NNT_TRY((*stream)->ops->read(*stream, &length, sizeof length, err));
        layout.shape.dims[axis] = be32toh(length);
    }
    return nnt_array_attach(source, &layout, stream, err);
}

const nnt_data_format nnt_data_idx = {.has_magic = has_magic, .open_stream = open_stream};

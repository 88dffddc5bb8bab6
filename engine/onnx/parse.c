/* Runs protobuf-c with an allocator that gives up at a limit. */
#include <stdalign.h>
#include <stdbool.h>
#include <string.h>

#include "base/checked.h"
#include "engine/onnx/onnx.h"

typedef struct {
    nnt_region *region;
    size_t used_bytes;
    bool over_limit;
    bool out_of_memory;
} allowance;

static void *allocate(void *context, size_t size_bytes)
{
    allowance *allowed = context;
    if (size_bytes > NNT_ONNX_MAX_PARSED_BYTES - allowed->used_bytes) {
        allowed->over_limit = true;
        return NULL;
    }
    allowed->used_bytes += nnt_round_up(size_bytes, alignof(max_align_t));
    void *memory = nnt_region_alloc(allowed->region, 1, size_bytes);
    allowed->out_of_memory |= !memory;
    return memory;
}

/* Everything ends with the region. */
static void keep(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

int nnt_onnx_refuse_size(nnt_error *err)
{
    return nnt_fail(err, -E2BIG, "the graph takes more than %d MiB without its weights",
                    NNT_ONNX_MAX_PARSED_BYTES >> 20);
}

int nnt_onnx_parse(const ProtobufCMessageDescriptor *type, const void *data, size_t size_bytes,
                   nnt_region *region, void *message, nnt_error *err)
{
    allowance allowed = {.region = region};
    ProtobufCAllocator allocator = {allocate, keep, &allowed};
    void *parsed = protobuf_c_message_unpack(type, &allocator, size_bytes, data);
    if (allowed.out_of_memory)
        return nnt_fail_memory(err);
    if (allowed.over_limit)
        return nnt_negative(nnt_onnx_refuse_size(err));
    if (!parsed)
        return nnt_fail(err, -EINVAL, "it is damaged, or is no ONNX file");
    memcpy(message, &parsed, sizeof parsed);
    return 0;
}

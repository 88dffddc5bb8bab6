/* ONNX's messages, its numbers, and parsing within limits. */
#pragma once

#include "base/error.h"
#include "base/region.h"
#include "engine/onnx/onnx.pb-c.h"

typedef enum {
    NNT_ONNX_FLOAT = 1,
    NNT_ONNX_UINT8 = 2,
    NNT_ONNX_INT8 = 3,
    NNT_ONNX_UINT16 = 4,
    NNT_ONNX_INT16 = 5,
    NNT_ONNX_INT32 = 6,
    NNT_ONNX_INT64 = 7,
    NNT_ONNX_BOOL = 9,
    NNT_ONNX_FLOAT16 = 10,
    NNT_ONNX_DOUBLE = 11,
    NNT_ONNX_UINT32 = 12,
    NNT_ONNX_UINT64 = 13,
    NNT_ONNX_BFLOAT16 = 16,
} nnt_onnx_data_type;

typedef enum {
    NNT_ONNX_ATTRIBUTE_FLOAT = 1,
    NNT_ONNX_ATTRIBUTE_INT = 2,
    NNT_ONNX_ATTRIBUTE_STRING = 3,
    NNT_ONNX_ATTRIBUTE_TENSOR = 4,
    NNT_ONNX_ATTRIBUTE_FLOATS = 6,
    NNT_ONNX_ATTRIBUTE_INTS = 7,
    NNT_ONNX_ATTRIBUTE_STRINGS = 8,
} nnt_onnx_attribute_type;

enum {
    NNT_ONNX_EXTERNAL = 1, /* A tensor's data_location. */
    NNT_ONNX_MAX_PARSED_BYTES = 64 << 20,
};

/* Fails for a graph beyond NNT_ONNX_MAX_PARSED_BYTES. */
int nnt_onnx_refuse_size(nnt_error *err);

/* Parses a message into `region`. `message` is the address of a pointer to the type that `type`
 * describes. Strings that are absent are NULL. */
int nnt_onnx_parse(const ProtobufCMessageDescriptor *type, const void *data, size_t size_bytes,
                   nnt_region *region, void *message, nnt_error *err);

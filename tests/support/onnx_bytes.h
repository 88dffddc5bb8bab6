/* Writes small ONNX files field by field, apart from the schema that reads them. Every result
 * lasts until the program ends. */
#pragma once

#include "base/alloc.h"
#include "base/region.h"
#include "tests/support/test.h"

typedef struct {
    const char *data;
    size_t size;
} bytes;

static nnt_region onnx_region;

static inline bytes join_all(const bytes *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    char *data = nnt_region_alloc(&onnx_region, size, 1);
    assert_non_null(data);
    for (size_t i = 0, at = 0; i < count; at += parts[i++].size) {
        if (parts[i].size)
            memcpy(data + at, parts[i].data, parts[i].size);
    }
    return (bytes){data, size};
}

#define join(...) join_all((bytes[]){__VA_ARGS__}, sizeof((bytes[]){__VA_ARGS__}) / sizeof(bytes))

static inline bytes varint(uint64_t value)
{
    char data[10];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        data[size++] = (char)(value | 0x80);
    data[size++] = (char)value;
    return join((bytes){data, size});
}

static inline bytes pb_number(unsigned field, int64_t value)
{
    return join(varint(field << 3), varint((uint64_t)value));
}

static inline bytes pb_bytes(unsigned field, bytes content)
{
    return join(varint(field << 3 | 2), varint(content.size), content);
}

static inline bytes pb_text(unsigned field, const char *text)
{
    return pb_bytes(field, (bytes){text, strlen(text)});
}

/* The fields of a vector. `data` is those that hold or locate its elements. */
static inline bytes onnx_vector(const char *name, int type, int64_t length, bytes data)
{
    return join(pb_number(1, length), pb_number(2, type), pb_text(8, name), data);
}

static inline bytes onnx_external(const char *location, const char *offset)
{
    return join(pb_bytes(13, join(pb_text(1, "location"), pb_text(2, location))),
                pb_bytes(13, join(pb_text(1, "offset"), pb_text(2, offset))), pb_number(14, 1));
}

/* These two are fields of a graph. */

static inline bytes onnx_initializer(const char *name, int type, int64_t length, bytes data)
{
    return pb_bytes(5, onnx_vector(name, type, length, data));
}

static inline bytes onnx_add(const char *a, const char *b, const char *sum)
{
    return pb_bytes(1, join(pb_text(1, a), pb_text(1, b), pb_text(2, sum), pb_text(4, "Add")));
}

/* A model from x to y, which both have the shape [batch, width]. */
static inline bytes onnx_model(int opset, int64_t width, bytes graph)
{
    bytes shape = join(pb_bytes(1, pb_text(2, "batch")), pb_bytes(1, pb_number(1, width)));
    bytes type = pb_bytes(2, pb_bytes(1, join(pb_number(1, 1), pb_bytes(2, shape))));
    bytes ports =
        join(pb_bytes(11, join(pb_text(1, "x"), type)), pb_bytes(12, join(pb_text(1, "y"), type)));
    return join(pb_number(1, 8), pb_bytes(7, join(graph, ports)), pb_bytes(8, pb_number(2, opset)));
}

/* Steps through protobuf's fields in a file without reading their contents, and collects those
 * that are kept. protobuf-c can only parse what is whole in memory. */
#pragma once

#include "engine/network/skeleton.h"
#include "engine/onnx/onnx.h"

typedef struct {
    int fd;
    const uint8_t *memory; /* Stands in for the descriptor, unless it is NULL. */
    nnt_file_range file;
    uint8_t window[4096];
    nnt_file_range in_window;
} nnt_wire_reader;

typedef struct {
    uint64_t number;
    bool has_length;        /* It is a message, text, bytes or a packed list. */
    nnt_file_range whole;   /* With its tag. */
    nnt_file_range content; /* If it has a length. */
} nnt_wire_field;

/* Takes the first field off `rest`, which must not be empty. */
int nnt_wire_next(nnt_wire_reader *in, nnt_file_range *rest, nnt_wire_field *field, nnt_error *err);

/* What the schema says of a field of such a message, or NULL. */
const ProtobufCFieldDescriptor *nnt_wire_known(const ProtobufCMessageDescriptor *type,
                                               const nnt_wire_field *field);

/* Zero-initialise it to start, and free() its data. */
typedef struct {
    uint8_t *data;
    size_t size_bytes;
    size_t capacity;
} nnt_wire_buffer;

/* Adds bytes for the caller to fill, up to NNT_SKELETON_MAX_BYTES in all. */
int nnt_wire_extend(nnt_wire_buffer *out, uint64_t size_bytes, uint8_t **added, nnt_error *err);

int nnt_wire_copy(nnt_wire_reader *in, nnt_file_range range, nnt_wire_buffer *out, nnt_error *err);

/* Makes the bytes from `start` to the end the content of a field with that number. */
int nnt_wire_enclose(nnt_wire_buffer *out, size_t start, uint64_t number, nnt_error *err);

/* Where the bytes of an exported file go. */
#pragma once

#include <stddef.h>

#include "base/error.h"

typedef struct {
    int (*write)(void *context, const void *data, size_t size_bytes, nnt_error *err);
    void *context;
} nnt_writer;

static inline int nnt_write(const nnt_writer *writer, const void *data, size_t size_bytes,
                            nnt_error *err)
{
    return writer->write(writer->context, data, size_bytes, err);
}

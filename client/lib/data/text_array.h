/* An array of strings, which can only be the names of its samples' classes. */
#pragma once

#include "client/lib/data/classes.h"
#include "client/lib/data/formats.h"

typedef struct {
    nnt_shape shape;
    size_t characters; /* In each string, which NULs pad. */
    bool is_wide;      /* A character is a 32-bit code point, and not a byte. */
    bool big_endian;
} nnt_text_layout;

/* As nnt_array_attach(). Reading gives class numbers, and fails until the names are numbered. */
int nnt_text_array_attach(nnt_source *source, const nnt_text_layout *layout, nnt_stream **stream,
                          nnt_error *err);

bool nnt_source_is_text_array(const nnt_source *source);

/* Passes over the strings and adds each to `classes`, which the source then borrows. */
int nnt_text_array_gather(nnt_source *source, nnt_classes *classes, nnt_error *err);

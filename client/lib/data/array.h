/* Reads the values of a file that holds one array, whose first axis counts the samples. */
#pragma once

#include "client/lib/data/element.h"
#include "client/lib/data/formats.h"

typedef struct {
    const nnt_element *element;
    bool big_endian;
    bool fortran_order; /* The first axis varies fastest. */
    nnt_shape shape;
} nnt_array_layout;

/* Becomes the reader of `source`, and takes the stream, which is just past the header. */
int nnt_array_attach(nnt_source *source, const nnt_array_layout *layout, nnt_stream **stream,
                     nnt_error *err);

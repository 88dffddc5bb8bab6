/* Makes a sample of an image file: upright, and of the right size, channels and layout. */
#pragma once

#include "base/error.h"
#include "proto/preprocessing.pb-c.h"

/* `sample` has a byte for each of the form's channels, rows and columns. */
int nnt_image_read_sample(const char *path, const Nnt__Pb__ImageReading *form, uint8_t *sample,
                          nnt_error *err);

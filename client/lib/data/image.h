/* Decodes one image file. A new format is one file and one row of the table in image.c. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/error.h"

enum {
    NNT_IMAGE_MAX_SIDE = 65535,
    NNT_IMAGE_MAX_PIXELS = 150 * 1000 * 1000,
};

enum {
    NNT_IMAGE_GREY = 1,
    NNT_IMAGE_RGB = 3,
    NNT_IMAGE_RGBA = 4,
};

typedef struct {
    size_t width;
    size_t height;
} nnt_image_size;

/* What turns stored pixels upright: first the mirrorings, then the exchange of the axes. */
typedef struct {
    bool mirrors_columns;
    bool mirrors_rows;
    bool transposes;
} nnt_image_orientation;

typedef struct {
    nnt_image_size size; /* As stored. */
    size_t channels;     /* NNT_IMAGE_GREY, NNT_IMAGE_RGB or NNT_IMAGE_RGBA. */
    nnt_image_orientation orientation;
    uint8_t *pixels; /* Row by row, with channels last. */
} nnt_image;

void nnt_image_clear(nnt_image *image);

#define NNT_AUTO_IMAGE __attribute__((cleanup(nnt_image_clear))) nnt_image

/* Whether the content or the name of a regular file is that of an image, readable or not. */
bool nnt_image_is_meant(const char *path);

/* Tells an image from a stray file. One that is meant as an image but cannot be read is an error.
 */
int nnt_image_recognise(const char *path, bool *is_image, nnt_error *err);

/* Fills a zeroed image, which is to be cleared after a failure too. A large image may come smaller
 * than it is, but with all the detail that the upright size `wanted` can show. With NULL for that,
 * it has its own size and may have no pixels. */
int nnt_image_load(const char *path, const nnt_image_size *wanted, nnt_image *image,
                   nnt_error *err);

/* Makes a stored size an upright one, or the reverse. */
nnt_image_size nnt_image_turn_size(const nnt_image *image, nnt_image_size size);

/* The rest is for decoders, which work as nnt_image_load() does and leave naming the file to it. */

typedef int nnt_image_decoder(FILE *file, const nnt_image_size *wanted, nnt_image *image,
                              nnt_error *err);

nnt_image_decoder nnt_image_decode_bmp;
nnt_image_decoder nnt_image_decode_jpeg;
nnt_image_decoder nnt_image_decode_png;

/* Fails if the size is over the limits. */
int nnt_image_set_size(nnt_image *image, size_t width, size_t height, nnt_error *err);

int nnt_image_allocate(nnt_image *image, nnt_error *err);

/* Takes the orientation from an EXIF block, which starts at its TIFF header, if it has one. */
int nnt_image_read_exif(nnt_image *image, const uint8_t *block, size_t size_bytes, nnt_error *err);

/* Writes image files into a test's scratch folder, making the folders on the way. */
#pragma once

#include <png.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <turbojpeg.h>

#include "tests/support/daemon.h"
#include "tests/support/test.h"

typedef struct {
    int width;
    int height;
    int type;         /* A PNG_COLOR_TYPE_ or a TJPF_. */
    const void *rows; /* As the format packs them. */
    int orientation;  /* EXIF's, or 0. */
    bool is_interlaced;

    /* Only for PNG. */
    int bits; /* 0 for 8. */
    const png_color *palette;
    const png_byte *palette_alphas;
    int n_palette;
} test_image;

/* A JPEG segment, whose TIFF part is also a PNG's chunk, with one entry for the orientation. */
#define EXIF_SEGMENT                                                                               \
    "\xff\xe1\0\x22"                                                                               \
    "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0?\0\0\0\0\0\0"

enum {
    SEGMENT_BYTES = sizeof EXIF_SEGMENT - 1,
    TIFF_OFFSET = 10,
    ORIENTATION_OFFSET = 29,
};

static inline const char *place_file(nnt_test_daemon *scratch, const char *name)
{
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *folder = nnt_region_format(&scratch->region, "%.*s", (int)(slash - name), name);
        assert_true(mkdir(nnt_test_path(scratch, folder), 0700) == 0 || errno == EEXIST);
    }
    return nnt_test_path(scratch, name);
}

static inline const char *write_png(nnt_test_daemon *scratch, const char *name, test_image image)
{
    const char *path = place_file(scratch, name);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_set_IHDR(png, info, image.width, image.height, image.bits ? image.bits : 8, image.type,
                 image.is_interlaced, 0, 0);
    png_set_gAMA(png, info, 1); /* Which must not change the values. */
    if (image.palette) {
        png_set_PLTE(png, info, image.palette, image.n_palette);
        png_set_tRNS(png, info, image.palette_alphas, image.n_palette, NULL);
    }
    png_byte exif[] = EXIF_SEGMENT;
    exif[ORIENTATION_OFFSET] = (png_byte)image.orientation;
    if (image.orientation)
        png_set_eXIf_1(png, info, SEGMENT_BYTES - TIFF_OFFSET, exif + TIFF_OFFSET);
    png_write_info(png, info);
    for (int passes = png_set_interlace_handling(png); passes > 0; passes--) {
        for (int row = 0; row < image.height; row++)
            png_write_row(png, (png_const_bytep)image.rows + row * png_get_rowbytes(png, info));
    }
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    assert_int_equal(fclose(file), 0);
    return path;
}

static inline const char *write_jpeg(nnt_test_daemon *scratch, const char *name, test_image image)
{
    tjhandle turbo = tjInitCompress();
    unsigned char *bytes = NULL;
    unsigned long size_bytes = 0;
    assert_int_equal(tjCompress2(turbo, image.rows, image.width, 0, image.height, image.type,
                                 &bytes, &size_bytes,
                                 image.type == TJPF_GRAY ? TJSAMP_GRAY : TJSAMP_444, 100,
                                 image.is_interlaced ? TJFLAG_PROGRESSIVE : 0),
                     0);
    const char *path = place_file(scratch, name);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    char exif[] = EXIF_SEGMENT;
    exif[ORIENTATION_OFFSET] = (char)image.orientation;
    fwrite(bytes, 1, 2, file);
    if (image.orientation)
        fwrite(exif, 1, SEGMENT_BYTES, file);
    fwrite(bytes + 2, 1, size_bytes - 2, file);
    assert_int_equal(fclose(file), 0);
    tjFree(bytes);
    tjDestroy(turbo);
    return path;
}

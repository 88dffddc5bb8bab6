/* Decodes PNG with libpng. Its simplified API is of no use: it would apply gamma to the values. */
#include <png.h>

#include "client/lib/data/image.h"

static void on_error(png_structp png, png_const_charp cause)
{
    nnt_error_set(png_get_error_ptr(png), -EINVAL, "the PNG image is damaged (%s)", cause);
    png_longjmp(png, 1);
}

/* libpng drops a chunk that it has no memory for, with only a warning, be it the orientation. */
static png_voidp allocate(png_structp png, png_alloc_size_t size_bytes)
{
    void *memory = nnt_malloc(size_bytes);
    if (!memory)
        *(bool *)png_get_mem_ptr(png) = true;
    return memory;
}

/* Warnings are about metadata, and would be printed. */
static void on_warning(png_structp png, png_const_charp cause)
{
    (void)png;
    (void)cause;
}

static void read_bytes(png_structp png, png_bytep bytes, size_t size_bytes)
{
    FILE *file = png_get_io_ptr(png);
    if (fread(bytes, 1, size_bytes, file) != size_bytes)
        png_error(png, ferror(file) ? "it cannot be read" : "it ends too early");
}

/* Texts and colour profiles are not used, and may unpack to much more than the pixels. */
static void skip_metadata(png_structp png)
{
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, (png_const_bytep) "eXIf", 1);
}

/* Returns how many passes over the rows it takes. */
static int ask_for_bytes(png_structp png, png_infop info)
{
    png_set_expand(png);
    png_set_scale_16(png);
    if (png_get_color_type(png, info) & PNG_COLOR_MASK_ALPHA ||
        png_get_valid(png, info, PNG_INFO_tRNS))
        png_set_gray_to_rgb(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    return passes;
}

/* libpng may jump out of this, so it owns nothing. */
static int read_image(png_structp png, png_infop info, nnt_image *image, nnt_error *err)
{
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* Ours have a clearer message. */
    skip_metadata(png);
    png_read_info(png, info);
    NNT_TRY(nnt_image_set_size(image, png_get_image_width(png, info),
                               png_get_image_height(png, info), err));
    int passes = ask_for_bytes(png, info);
    image->channels = png_get_channels(png, info);
    NNT_TRY(nnt_image_allocate(image, err));
    for (int pass = 0; pass < passes; pass++) {
        for (size_t row = 0; row < image->size.height; row++)
            png_read_row(png, image->pixels + row * image->size.width * image->channels, NULL);
    }
    png_read_end(png, info);

    png_bytep exif;
    png_uint_32 exif_bytes;
    if (png_get_eXIf_1(png, info, &exif_bytes, &exif))
        return nnt_image_read_exif(image, exif, exif_bytes, err);
    return 0;
}

static int read_or_catch(png_structp png, png_infop info, nnt_image *image, nnt_error *err)
{
    if (setjmp(png_jmpbuf(png)))
        return -EINVAL;
    return read_image(png, info, image, err);
}

int nnt_image_decode_png(FILE *file, const nnt_image_size *wanted, nnt_image *image, nnt_error *err)
{
    (void)wanted; /* Even the size needs all of the file, as the orientation may come last. */
    bool out_of_memory = false;
    png_structp png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, err, on_error, on_warning,
                                               &out_of_memory, allocate, NULL);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, file, read_bytes);
    int rc = info ? read_or_catch(png, info, image, err) : nnt_fail_memory(err);
    png_destroy_read_struct(&png, &info, NULL);
    return out_of_memory ? nnt_fail_memory(err) : rc;
}

/* Makes a sample of an image file. Models are trained on what this gives, so it must not change. */
#include "client/lib/data/image_sample.h"

#include <stb/stb_image_resize.h>

#include "client/lib/data/image.h"

enum {
    FILTER_SPAN = 4,
    ALPHA = 3,
    OPAQUE = 255,
    BACKGROUND = 255, /* White, as viewers show it. */
};

static void put_over_background(nnt_image *image)
{
    size_t count = image->size.width * image->size.height;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *pixel = image->pixels + NNT_IMAGE_RGBA * i;
        unsigned alpha = pixel[ALPHA];
        for (size_t channel = 0; channel < NNT_IMAGE_RGB; channel++) {
            unsigned mixed = pixel[channel] * alpha + BACKGROUND * (OPAQUE - alpha);
            image->pixels[NNT_IMAGE_RGB * i + channel] = (mixed + OPAQUE / 2) / OPAQUE;
        }
    }
    image->channels = NNT_IMAGE_RGB;
}

/* The weights of ITU-R BT.601, in 65536ths. */
static void make_grey(nnt_image *image)
{
    size_t count = image->size.width * image->size.height;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *pixel = image->pixels + NNT_IMAGE_RGB * i;
        image->pixels[i] = (19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2] + 32768) >> 16;
    }
    image->channels = NNT_IMAGE_GREY;
}

/* The length that has the proportion `ratio` to `other`, as far as `whole` allows. */
static size_t cropped_length(size_t whole, size_t other, double ratio)
{
    double length = (double)other * ratio + 0.5;
    return length >= (double)whole ? whole : length < 1 ? 1 : (size_t)length;
}

static nnt_image_size cropped_size(nnt_image_size whole, nnt_image_size wanted)
{
    double ratio = (double)wanted.width / (double)wanted.height;
    return (nnt_image_size){cropped_length(whole.width, whole.height, ratio),
                            cropped_length(whole.height, whole.width, 1 / ratio)};
}

/* An odd pixel goes to the same side of the upright image, however that is stored. */
static size_t margin(size_t whole, size_t part, bool is_mirrored)
{
    return (whole - part + is_mirrored) / 2;
}

/* Repeating the outermost pixels would give a thin frame the weight of a wide one. Reflecting does
 * not, but stb reads outside the image if the filter, which spans four pixels, is wider than it. */
static stbir_edge edge_for(nnt_image_size from, nnt_image_size to)
{
    bool is_tiny = from.width < FILTER_SPAN || from.height < FILTER_SPAN ||
                   to.width < FILTER_SPAN || to.height < FILTER_SPAN;
    return is_tiny ? STBIR_EDGE_CLAMP : STBIR_EDGE_REFLECT;
}

static int resize(nnt_image *image, nnt_image_size size, bool crops, nnt_error *err)
{
    if (image->size.width == size.width && image->size.height == size.height)
        return 0;
    nnt_image_size part = crops ? cropped_size(image->size, size) : image->size;
    size_t left = margin(image->size.width, part.width, image->orientation.mirrors_columns);
    size_t top = margin(image->size.height, part.height, image->orientation.mirrors_rows);
    size_t row_bytes = image->size.width * image->channels;
    const uint8_t *corner = image->pixels + top * row_bytes + left * image->channels;
    int alpha = image->channels == NNT_IMAGE_RGBA ? ALPHA : STBIR_ALPHA_CHANNEL_NONE;

    /* This is the bicubic filter, which widens when shrinking so that every pixel counts. With the
     * bilinear one, stb fails an assertion for sizes such as 36 to 28. */
    NNT_AUTO_FREE uint8_t *resized = nnt_calloc(size.width * size.height, image->channels);
    if (!resized ||
        !stbir_resize_uint8_generic(corner, (int)part.width, (int)part.height, (int)row_bytes,
                                    resized, (int)size.width, (int)size.height, 0,
                                    (int)image->channels, alpha, 0, edge_for(part, size),
                                    STBIR_FILTER_CATMULLROM, STBIR_COLORSPACE_LINEAR, NULL))
        return nnt_fail_memory(err);
    free(image->pixels);
    image->pixels = NNT_MOVE(resized);
    image->size = size;
    return 0;
}

static const uint8_t *upright_pixel(const nnt_image *image, size_t x, size_t y)
{
    size_t column = image->orientation.transposes ? y : x;
    size_t row = image->orientation.transposes ? x : y;
    if (image->orientation.mirrors_columns)
        column = image->size.width - 1 - column;
    if (image->orientation.mirrors_rows)
        row = image->size.height - 1 - row;
    return image->pixels + (row * image->size.width + column) * image->channels;
}

static uint8_t channel_of(const nnt_image *image, const uint8_t *pixel, size_t channel)
{
    if (channel < image->channels)
        return pixel[channel];
    return channel == ALPHA ? OPAQUE : pixel[0];
}

static void lay_out(const nnt_image *image, const Nnt__Pb__ImageReading *form, uint8_t *sample)
{
    size_t pixel_step = form->channels_last ? form->channels : 1;
    size_t channel_step = form->channels_last ? 1 : (size_t)form->height * form->width;
    for (size_t y = 0; y < form->height; y++) {
        for (size_t x = 0; x < form->width; x++, sample += pixel_step) {
            const uint8_t *pixel = upright_pixel(image, x, y);
            for (size_t channel = 0; channel < form->channels; channel++)
                sample[channel * channel_step] = channel_of(image, pixel, channel);
        }
    }
}

int nnt_image_read_sample(const char *path, const Nnt__Pb__ImageReading *form, uint8_t *sample,
                          nnt_error *err)
{
    NNT_AUTO_IMAGE image = {0};
    nnt_image_size size = {form->width, form->height};
    NNT_TRY(nnt_image_load(path, &size, &image, err));
    if (image.channels == NNT_IMAGE_RGBA && form->channels != NNT_IMAGE_RGBA)
        put_over_background(&image);
    if (image.channels == NNT_IMAGE_RGB && form->channels == NNT_IMAGE_GREY)
        make_grey(&image);
    bool crops = form->resize == NNT__PB__IMAGE_READING__RESIZE__CROP;
    NNT_TRY(resize(&image, nnt_image_turn_size(&image, size), crops, err));
    lay_out(&image, form, sample);
    return 0;
}

/* Decodes BMP with stb_image. */
#include <stb/stb_image.h>
#include <string.h>
#include <sys/stat.h>

#include "base/shortage.h"
#include "client/lib/data/image.h"

/* stb reads zeros past the end of a file without a word, so its reading is watched. */
typedef struct {
    FILE *file;
    bool ran_out;
} watched_file;

static int read_bytes(void *context, char *bytes, int size_bytes)
{
    watched_file *watched = context;
    size_t got = fread(bytes, 1, (size_t)size_bytes, watched->file);
    watched->ran_out |= got == 0;
    return (int)got;
}

static void skip_bytes(void *context, int size_bytes)
{
    watched_file *watched = context;
    watched->ran_out |= fseek(watched->file, size_bytes, SEEK_CUR) < 0;
}

static int is_at_end(void *context)
{
    return feof(((watched_file *)context)->file);
}

static int fail_decoding(const char *cause, nnt_error *err)
{
    return nnt_fail_unless_short(err, -EINVAL, "the BMP image is damaged (%s)", cause);
}

/* stb reads neither RLE8 nor RLE4, and does not say that this was why. */
static bool is_run_length_encoded(FILE *file)
{
    enum {
        COMPRESSION_OFFSET = 30
    };
    char kind[4];
    return fseek(file, COMPRESSION_OFFSET, SEEK_SET) == 0 &&
           fread(kind, sizeof kind, 1, file) == 1 &&
           (memcmp(kind, "\1\0\0", sizeof kind) == 0 || memcmp(kind, "\2\0\0", sizeof kind) == 0);
}

static int fail_header(FILE *file, nnt_error *err)
{
    if (is_run_length_encoded(file))
        return nnt_fail(err, -EINVAL,
                        "the BMP image has RLE compression, which cannot be read; save it without "
                        "compression, or as PNG");
    return fail_decoding("its header cannot be read", err);
}

static int read_header(FILE *file, nnt_image *image, nnt_error *err)
{
    int width;
    int height; /* Negative if the top row comes first. */
    int channels;
    if (!stbi_info_from_file(file, &width, &height, &channels))
        return fail_header(file, err);
    NNT_TRY(nnt_image_set_size(image, (unsigned)width, (size_t)llabs(height), err));
    image->channels = channels == NNT_IMAGE_RGBA ? NNT_IMAGE_RGBA : NNT_IMAGE_RGB;

    /* A pixel takes at least a bit. This spares making a huge image out of a few bytes. */
    struct stat status;
    if (fstat(fileno(file), &status) == 0 &&
        (uint64_t)status.st_size < image->size.width * image->size.height / 8)
        return fail_decoding("it ends too early", err);
    return 0;
}

int nnt_image_decode_bmp(FILE *file, const nnt_image_size *wanted, nnt_image *image, nnt_error *err)
{
    static const stbi_io_callbacks callbacks = {read_bytes, skip_bytes, is_at_end};
    errno = 0;
    NNT_TRY(read_header(file, image, err));
    if (!wanted)
        return 0;
    watched_file watched = {.file = file};
    int width;
    int height;
    image->pixels =
        stbi_load_from_callbacks(&callbacks, &watched, &width, &height, NULL, (int)image->channels);
    if (!image->pixels)
        return fail_decoding(stbi_failure_reason(), err);
    if (watched.ran_out)
        return fail_decoding("it ends too early", err);
    return nnt_image_set_size(image, (size_t)width, (size_t)height, err);
}

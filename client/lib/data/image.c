/* Tells an image's format by its content, and hands it to its decoder. */
#include "client/lib/data/image.h"

#include <fcntl.h>
#include <libexif/exif-data.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "base/text.h"

enum {
    HEAD_BYTES = 16,
    MAX_EXIF_BYTES = 65000,
};

typedef struct {
    const char *name;
    const char *magic; /* With '?' for any byte. */
    size_t magic_bytes;
    nnt_image_decoder *decode; /* NULL for a format that is only recognised, to be refused. */
} image_format;

#define MAGIC(literal) (literal), sizeof(literal) - 1

static const image_format formats[] = {
    {"JPEG", MAGIC("\xff\xd8\xff"), nnt_image_decode_jpeg},
    {"PNG", MAGIC("\x89PNG"), nnt_image_decode_png},
    /* The zero, in the size of its second header, tells it from a text that starts with BM. */
    {"BMP", MAGIC("BM?????????????\0"), nnt_image_decode_bmp},
    {"AVIF", MAGIC("????ftypavi"), NULL},
    {"GIF", MAGIC("GIF87a"), NULL},
    {"GIF", MAGIC("GIF89a"), NULL},
    {"HEIC", MAGIC("????ftyphei"), NULL},
    {"HEIC", MAGIC("????ftypmif1"), NULL},
    {"JPEG 2000", MAGIC("????jP  \r\n"), NULL},
    {"JPEG XL", MAGIC("????JXL \r\n"), NULL},
    {"TIFF", MAGIC("II*\0"), NULL},
    {"TIFF", MAGIC("MM\0*"), NULL},
    {"WebP", MAGIC("RIFF????WEBP"), NULL},
};

/* A file with such a name is never a stray one, whatever it holds. */
static const char *const extensions[] = {
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe",  ".jpeg", ".jpg",
    ".jxl",  ".pbm", ".pgm", ".png",  ".pnm",  ".ppm",  ".tga", ".tiff", ".tif",  ".webp",
};

static bool has_image_extension(const char *path)
{
    for (size_t i = 0; i < NNT_COUNT(extensions); i++) {
        if (nnt_path_has_extension(path, extensions[i]))
            return true;
    }
    return false;
}

static bool has_magic(const image_format *format, const char *head, size_t size_bytes)
{
    if (size_bytes < format->magic_bytes)
        return false;
    for (size_t i = 0; i < format->magic_bytes; i++) {
        if (format->magic[i] != '?' && format->magic[i] != head[i])
            return false;
    }
    return true;
}

/* Leaves NULL for a content that is no image's. */
static int find_format(const char *path, const image_format **format, nnt_error *err)
{
    NNT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char head[HEAD_BYTES];
    ssize_t size_bytes = fd < 0 ? -1 : read(fd, head, sizeof head);
    if (size_bytes < 0)
        return nnt_fail_errno(err, "cannot read %s", path);
    *format = NULL;
    for (size_t i = 0; i < NNT_COUNT(formats) && !*format; i++) {
        if (has_magic(&formats[i], head, (size_t)size_bytes))
            *format = &formats[i];
    }
    return 0;
}

static int check_readable(const char *path, const image_format *format, nnt_error *err)
{
    if (!format)
        return nnt_fail(err, -EINVAL, "%s is damaged, or is not a JPEG, PNG or BMP image", path);
    if (!format->decode)
        return nnt_fail(err, -EINVAL,
                        "%s is in %s format, which cannot be read; convert it to JPEG, PNG or BMP",
                        path, format->name);
    return 0;
}

bool nnt_image_is_meant(const char *path)
{
    const image_format *format = NULL;
    return has_image_extension(path) || (find_format(path, &format, NULL) == 0 && format);
}

int nnt_image_recognise(const char *path, bool *is_image, nnt_error *err)
{
    const image_format *format = NULL;
    NNT_TRY(find_format(path, &format, err));
    *is_image = format || has_image_extension(path);
    return *is_image ? check_readable(path, format, err) : 0;
}

int nnt_image_load(const char *path, const nnt_image_size *wanted, nnt_image *image, nnt_error *err)
{
    const image_format *format = NULL;
    NNT_TRY(find_format(path, &format, err));
    NNT_TRY(check_readable(path, format, err));
    FILE *file = fopen(path, "rbe");
    if (!file)
        return nnt_fail_errno(err, "cannot read %s", path);
    int rc = format->decode(file, wanted, image, err);
    fclose(file);
    return rc < 0 ? nnt_fail_within(err, rc, "%s", path) : 0;
}

void nnt_image_clear(nnt_image *image)
{
    free(image->pixels);
    *image = (nnt_image){0};
}

nnt_image_size nnt_image_turn_size(const nnt_image *image, nnt_image_size size)
{
    return image->orientation.transposes ? (nnt_image_size){size.height, size.width} : size;
}

int nnt_image_set_size(nnt_image *image, size_t width, size_t height, nnt_error *err)
{
    if (width == 0 || height == 0)
        return nnt_fail(err, -EINVAL, "the image has no pixels");
    if (width > NNT_IMAGE_MAX_SIDE || height > NNT_IMAGE_MAX_SIDE ||
        width * height > NNT_IMAGE_MAX_PIXELS)
        return nnt_fail(err, -EFBIG,
                        "%zux%zu pixels are over the limit of %d million, or of %d a side", width,
                        height, NNT_IMAGE_MAX_PIXELS / 1000000, NNT_IMAGE_MAX_SIDE);
    image->size = (nnt_image_size){width, height};
    return 0;
}

int nnt_image_allocate(nnt_image *image, nnt_error *err)
{
    image->pixels = nnt_calloc(image->size.width * image->size.height, image->channels);
    return image->pixels ? 0 : nnt_fail_memory(err);
}

static nnt_image_orientation orientation_in(ExifData *exif)
{
    static const nnt_image_orientation by_number[] = {
        [2] = {.mirrors_columns = true},
        [3] = {.mirrors_columns = true, .mirrors_rows = true},
        [4] = {.mirrors_rows = true},
        [5] = {.transposes = true},
        [6] = {.mirrors_rows = true, .transposes = true},
        [7] = {.mirrors_columns = true, .mirrors_rows = true, .transposes = true},
        [8] = {.mirrors_columns = true, .transposes = true},
    };
    const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    ExifByteOrder order = exif_data_get_byte_order(exif);
    size_t number = 0;
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= sizeof(ExifShort))
        number = exif_get_short(entry->data, order);
    else if (entry && entry->format == EXIF_FORMAT_LONG && entry->size >= sizeof(ExifLong))
        number = exif_get_long(entry->data, order);
    return by_number[number < NNT_COUNT(by_number) ? number : 0];
}

/* libexif skips what it has no memory for without a word, and its allocator takes no context. */
static _Thread_local bool exif_ran_out;

static void *exif_allocate(ExifLong size_bytes)
{
    void *memory = nnt_calloc(1, size_bytes);
    exif_ran_out |= !memory;
    return memory;
}

static void *exif_reallocate(void *old, ExifLong size_bytes)
{
    void *memory = nnt_realloc(old, 1, size_bytes);
    exif_ran_out |= !memory;
    return memory;
}

static ExifData *new_exif(void)
{
    exif_ran_out = false;
    ExifMem *allocator = exif_mem_new(exif_allocate, exif_reallocate, free);
    ExifData *exif = exif_data_new_mem(allocator);
    exif_mem_unref(allocator);
    return exif;
}

int nnt_image_read_exif(nnt_image *image, const uint8_t *block, size_t size_bytes, nnt_error *err)
{
    /* libexif wants the mark that a JPEG file puts before the block. */
    static const char mark[] = "Exif\0";
    size_t kept_bytes = size_bytes < MAX_EXIF_BYTES ? size_bytes : MAX_EXIF_BYTES;
    NNT_AUTO_FREE uint8_t *marked = nnt_malloc(sizeof mark + kept_bytes);
    ExifData *exif = marked ? new_exif() : NULL;
    if (!exif)
        return nnt_fail_memory(err);
    memcpy(mempcpy(marked, mark, sizeof mark), block, kept_bytes);
    exif_data_unset_option(exif, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
    exif_data_load_data(exif, marked, (unsigned)(sizeof mark + kept_bytes));
    image->orientation = orientation_in(exif);
    exif_data_unref(exif);
    return exif_ran_out ? nnt_fail_memory(err) : 0;
}

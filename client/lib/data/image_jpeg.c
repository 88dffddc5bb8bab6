/* Decodes JPEG with TurboJPEG, which can skip the detail that a small sample would lose anyway. */
#include <string.h>
#include <sys/stat.h>
#include <turbojpeg.h>

#include "base/io.h"
#include "base/shortage.h"
#include "client/lib/data/image.h"

enum {
    MAX_FILE_BYTES = 256 << 20,
    MAX_SHRINKING = 8,
    SPARE_DETAIL = 2, /* Pixels kept for each wanted one, along an axis, for the filter to use. */
    MIN_SHRUNK_SIDE = 256, /* Sides are rounded up, which would visibly stretch a shorter one. */
    MAX_PADDING_BYTES = 16,
};

enum {
    MARKER_FIRST_RESTART = 0xd0,
    MARKER_END = 0xd9,
    MARKER_SCAN = 0xda,
    MARKER_APP1 = 0xe1,
};

typedef struct {
    uint8_t *bytes;
    size_t size_bytes;
    tjhandle turbo;
} jpeg_file;

static void clear_jpeg(jpeg_file *jpeg)
{
    free(jpeg->bytes);
    if (jpeg->turbo)
        tjDestroy(jpeg->turbo);
}

static int open_jpeg(FILE *file, jpeg_file *jpeg, nnt_error *err)
{
    struct stat status;
    if (fstat(fileno(file), &status) < 0)
        return nnt_fail_errno(err, "cannot read it");
    if (status.st_size > MAX_FILE_BYTES)
        return nnt_fail(err, -EFBIG, "the file is over the limit of %d MiB", MAX_FILE_BYTES >> 20);
    jpeg->size_bytes = (size_t)status.st_size;
    jpeg->bytes = nnt_malloc(jpeg->size_bytes);
    jpeg->turbo = tjInitDecompress();
    if (!jpeg->bytes || !jpeg->turbo)
        return nnt_fail_memory(err);
    if (nnt_pread_all(fileno(file), jpeg->bytes, jpeg->size_bytes, 0) < 0)
        return nnt_fail_errno(err, "cannot read it");
    return 0;
}

static int fail_decoding(const char *cause, nnt_error *err)
{
    return nnt_fail_unless_short(err, -EINVAL,
                                 "the JPEG image is damaged or of an unusual kind (%s)", cause);
}

/* Looks through the segments before the first scan: each is a marker, a length and its data. */
static int read_orientation(const jpeg_file *jpeg, nnt_image *image, nnt_error *err)
{
    static const char mark[] = "Exif\0";
    const size_t block_offset = 4 + sizeof mark;
    for (size_t at = 2; at + block_offset < jpeg->size_bytes;) {
        const uint8_t *segment = jpeg->bytes + at;
        if (segment[0] != 0xff || segment[1] == 0xff) {
            at++;
            continue;
        }
        size_t size_bytes = 2 + ((size_t)segment[2] << 8 | segment[3]);
        if (segment[1] == MARKER_SCAN || size_bytes > jpeg->size_bytes - at)
            break;
        if (segment[1] == MARKER_APP1 && size_bytes > block_offset &&
            memcmp(segment + 4, mark, sizeof mark) == 0)
            return nnt_image_read_exif(image, segment + block_offset, size_bytes - block_offset,
                                       err);
        at += size_bytes;
    }
    return 0;
}

static bool keeps_enough(size_t length, size_t wanted)
{
    return length >= SPARE_DETAIL * wanted && length >= MIN_SHRUNK_SIDE;
}

static void shrink_for(nnt_image *image, nnt_image_size wanted)
{
    size_t divisor = MAX_SHRINKING;
    while (divisor > 1 && !(keeps_enough(image->size.width / divisor, wanted.width) &&
                            keeps_enough(image->size.height / divisor, wanted.height)))
        divisor /= 2;
    image->size.width = (image->size.width + divisor - 1) / divisor;
    image->size.height = (image->size.height + divisor - 1) / divisor;
}

/* Cameras and editors break some rules that cost no pixels. Only its text tells a warning's kind.
 */
static bool is_harmless(const char *warning)
{
    static const char extra[] = " extraneous bytes before marker 0x";
    const char *found = strstr(warning, extra);
    if (!found)
        return strstr(warning, "unknown JFIF revision") || strstr(warning, "Invalid SOS param") ||
               strstr(warning, "Unknown Adobe color transform");
    /* Many bytes left over at the end of a scan mean that its decoding went astray. */
    unsigned long count = strtoul(warning + strcspn(warning, "0123456789"), NULL, 10);
    unsigned long marker = strtoul(found + strlen(extra), NULL, 16);
    return count <= MAX_PADDING_BYTES || marker < MARKER_FIRST_RESTART || marker > MARKER_END;
}

static bool last_scan_ends(const jpeg_file *jpeg)
{
    for (size_t at = jpeg->size_bytes - 1; at > 0; at--) {
        uint8_t marker = jpeg->bytes[at - 1] == 0xff ? jpeg->bytes[at] : 0;
        if (marker == MARKER_END || marker == MARKER_SCAN)
            return marker == MARKER_END;
    }
    return false;
}

static int decompress(const jpeg_file *jpeg, nnt_image *image, int format, int flags)
{
    return tjDecompress2(jpeg->turbo, jpeg->bytes, jpeg->size_bytes, image->pixels,
                         (int)image->size.width, 0, (int)image->size.height, format,
                         flags | TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS);
}

/* To libjpeg, missing data is only a warning, and it would fill the gap with grey. */
static int decompress_whole(const jpeg_file *jpeg, nnt_image *image, int format, nnt_error *err)
{
    if (decompress(jpeg, image, format, TJFLAG_STOPONWARNING) == 0)
        return 0;
    const char *cause = tjGetErrorStr2(jpeg->turbo);
    if (!is_harmless(cause))
        return fail_decoding(cause, err);
    /* Only a file's first warning is told, so this one would hide that of a missing end. */
    if (!last_scan_ends(jpeg))
        return fail_decoding("it ends too early", err);
    if (decompress(jpeg, image, format, 0) == 0)
        return 0;
    cause = tjGetErrorStr2(jpeg->turbo);
    return is_harmless(cause) ? 0 : fail_decoding(cause, err);
}

/* Files hold inks inverted, as Adobe's programs write them: 255 is no ink. */
static void convert_inks(nnt_image *image)
{
    size_t count = image->size.width * image->size.height;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *inks = image->pixels + 4 * i;
        unsigned black = inks[3];
        for (size_t channel = 0; channel < NNT_IMAGE_RGB; channel++)
            image->pixels[NNT_IMAGE_RGB * i + channel] = (inks[channel] * black + 127) / 255;
    }
    image->channels = NNT_IMAGE_RGB;
}

int nnt_image_decode_jpeg(FILE *file, const nnt_image_size *wanted, nnt_image *image,
                          nnt_error *err)
{
    __attribute__((cleanup(clear_jpeg))) jpeg_file jpeg = {0};
    NNT_TRY(open_jpeg(file, &jpeg, err));
    errno = 0;
    int width = 0;
    int height = 0;
    int subsampling;
    int colours = -1;
    /* This also fails for a warning, or for a subsampling that it can decode but not name. */
    int rc = tjDecompressHeader3(jpeg.turbo, jpeg.bytes, jpeg.size_bytes, &width, &height,
                                 &subsampling, &colours);
    if (colours < 0)
        return fail_decoding(rc < 0 ? tjGetErrorStr2(jpeg.turbo) : "it has no picture", err);
    NNT_TRY(nnt_image_set_size(image, (size_t)width, (size_t)height, err));
    NNT_TRY(read_orientation(&jpeg, image, err));
    bool has_inks = colours == TJCS_CMYK || colours == TJCS_YCCK;
    int format = has_inks ? TJPF_CMYK : colours == TJCS_GRAY ? TJPF_GRAY : TJPF_RGB;
    image->channels = (size_t)tjPixelSize[format];
    if (!wanted)
        return 0;

    shrink_for(image, nnt_image_turn_size(image, *wanted));
    NNT_TRY(nnt_image_allocate(image, err));
    NNT_TRY(decompress_whole(&jpeg, image, format, err));
    if (has_inks)
        convert_inks(image);
    return 0;
}

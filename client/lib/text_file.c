/* uchardet names a file's encoding, and iconv converts from it. */
#include "client/lib/text_file.h"

#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <uchardet.h>

#include "base/shortage.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    BUFFER_BYTES = 16 << 10,
    WORD_MAX_BYTES = 1 << 10,
    /* uchardet is sure of UTF-8 only after six characters, and takes one "é" for two letters. */
    SAMPLE_REPEATS = 8,
};

typedef struct {
    FILE *raw;
    iconv_t converter;
    bool has_begun;
    size_t n_waiting;
    char waiting[BUFFER_BYTES];
    char converted[BUFSIZ];
} decoder;

/* Gathers the words that are not ASCII. They may be few, and anywhere in a long table. */
static size_t take_sample(FILE *raw, char sample[BUFFER_BYTES])
{
    size_t kept = 0;
    size_t length = 0;
    int bits = 0;
    for (int byte = 0; byte != EOF && kept + WORD_MAX_BYTES < BUFFER_BYTES;) {
        byte = getc_unlocked(raw);
        if (byte >= '@' && length < WORD_MAX_BYTES) {
            sample[kept + length++] = (char)byte;
            bits |= byte;
        } else if (byte < '@') {
            if (bits > 0x7f && length < WORD_MAX_BYTES) {
                kept += length;
                sample[kept++] = ' ';
            }
            length = 0;
            bits = 0;
        }
    }
    sample[kept] = '\n';
    return kept + 1;
}

/* uchardet 0.0.7 refuses UTF-8 from the plane that has the emoji, so it is shown the next plane. */
static void move_emoji(char *sample, size_t length)
{
    for (size_t i = 1; i < length; i++) {
        if (sample[i - 1] == '\xf0' && (sample[i] & 0xf0) == 0x90)
            sample[i] = '\xa0';
    }
}

static int open_converter(const char *name, decoder *d, nnt_error *err)
{
    size_t length = take_sample(d->raw, d->waiting);
    if (ferror(d->raw) || fseek(d->raw, 0, SEEK_SET) < 0)
        return nnt_fail_errno(err, "cannot read %s", name);
    move_emoji(d->waiting, length);
    errno = 0;
    uchardet_t detector = uchardet_new();
    for (int i = 0; i < SAMPLE_REPEATS; i++)
        uchardet_handle_data(detector, d->waiting, length);
    uchardet_data_end(detector);
    const char *encoding = uchardet_get_charset(detector);
    d->converter = *encoding ? iconv_open("UTF-8", encoding) : NULL;
    uchardet_delete(detector);
    if (d->converter && (intptr_t)d->converter != -1)
        return 0;
    if (nnt_errno_is_shortage())
        return nnt_fail_errno(err, "cannot read %s", name);
    return nnt_fail(err, -EILSEQ, "%s is not text in a known encoding; save it as UTF-8", name);
}

static ssize_t convert(decoder *d, char *text, size_t size_bytes)
{
    d->n_waiting += fread(d->waiting + d->n_waiting, 1, BUFFER_BYTES - d->n_waiting, d->raw);
    if (ferror(d->raw))
        return -1;
    char *from = d->waiting;
    char *to = text;
    iconv(d->converter, &from, &d->n_waiting, &to, &size_bytes);
    memmove(d->waiting, from, d->n_waiting);
    if (to == text && d->n_waiting > 0) {
        errno = EILSEQ;
        return -1;
    }
    return to - text;
}

static ssize_t read_text(void *cookie, char *text, size_t size_bytes)
{
    decoder *d = cookie;
    ssize_t length = convert(d, text, size_bytes);
    const ssize_t mark_bytes = sizeof BYTE_ORDER_MARK - 1;
    if (!d->has_begun && length >= mark_bytes && memcmp(text, BYTE_ORDER_MARK, mark_bytes) == 0) {
        length -= mark_bytes;
        memmove(text, text + mark_bytes, (size_t)length);
    }
    d->has_begun = true;
    return length;
}

// NOLINTNEXTLINE(readability-non-const-parameter): fopencookie sets the type.
static int rewind_text(void *cookie, off64_t *offset, int whence)
{
    decoder *d = cookie;
    if (*offset != 0 || whence != SEEK_SET) {
        errno = ESPIPE;
        return -1;
    }
    iconv(d->converter, NULL, NULL, NULL, NULL);
    d->has_begun = false;
    d->n_waiting = 0;
    return fseek(d->raw, 0, SEEK_SET);
}

static int close_text(void *cookie)
{
    NNT_AUTO_FREE decoder *d = cookie;
    iconv_close(d->converter);
    return fclose(d->raw);
}

int nnt_text_file_decode(const char *name, FILE **file, nnt_error *err)
{
    if (fseek(*file, 0, SEEK_SET) < 0)
        return nnt_fail_errno(err, "cannot read %s more than once", name);
    NNT_AUTO_FREE decoder *d = nnt_calloc(1, sizeof *d);
    if (!d)
        return nnt_fail_memory(err);
    d->raw = *file;
    NNT_TRY(open_converter(name, d, err));
    cookie_io_functions_t functions = {.read = read_text, .seek = rewind_text, .close = close_text};
    FILE *text = fopencookie(d, "r", functions);
    if (!text) {
        iconv_close(d->converter);
        return nnt_fail_memory(err);
    }
    /* Short of memory for its own, stdio would read single bytes, too few for a character. */
    setvbuf(text, d->converted, _IOFBF, sizeof d->converted);
    d = NULL;
    *file = text;
    return 0;
}

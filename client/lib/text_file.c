/* iconv converts a file's text. uchardet names the encoding of one that is not UTF-8. */
#include "client/lib/text_file.h"

#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <uchardet.h>

#include "base/shortage.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    BUFFER_BYTES = 16 << 10
};

typedef struct {
    FILE *raw;
    iconv_t converter;
    bool has_begun;
    size_t n_waiting;
    char waiting[BUFFER_BYTES];
    char converted[BUFSIZ];
} decoder;

static bool is_open(iconv_t converter)
{
    return (intptr_t)converter != -1;
}

/* Leaves `raw` open. */
static void decoder_free(decoder *d)
{
    if (d && is_open(d->converter))
        iconv_close(d->converter);
    free(d);
}

NNT_DEFINE_AUTO(decoder, decoder_free)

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
    NNT_AUTO(decoder) d = cookie;
    return fclose(d->raw);
}

static bool converts_whole(decoder *d)
{
    ssize_t length;
    do {
        length = convert(d, d->converted, sizeof d->converted);
    } while (length > 0);
    return length == 0;
}

static iconv_t open_guessed(decoder *d, nnt_text_encoding *encoding)
{
    uchardet_t detector = uchardet_new();
    for (size_t length; (length = fread(d->waiting, 1, BUFFER_BYTES, d->raw)) > 0;)
        uchardet_handle_data(detector, d->waiting, length);
    uchardet_data_end(detector);
    const char *guess = uchardet_get_charset(detector);
    if (strncmp(guess, "UTF-", strlen("UTF-")) != 0)
        snprintf(encoding->guessed, sizeof encoding->guessed, "%s", guess);
    /* To iconv, no name means the locale's encoding. */
    iconv_t converter = iconv_open("UTF-8", *guess ? guess : "unknown");
    uchardet_delete(detector);
    return converter;
}

/* Valid UTF-8 is not left to a guess. uchardet takes a lone "é" for two letters and knows no emoji,
 * and ICU's detector takes a table of English words for Latin-1. */
static int open_converter(const char *name, nnt_text_encoding *encoding, decoder *d, nnt_error *err)
{
    const char *given = encoding->given && *encoding->given ? encoding->given : NULL;
    d->converter = iconv_open("UTF-8", given ? given : "UTF-8");
    if (given && !is_open(d->converter) && !nnt_errno_is_shortage())
        return nnt_fail(err, -EINVAL, "%s: there is no encoding \"%.100s\"; iconv -l lists them",
                        name, given);
    if (!given && is_open(d->converter) && !converts_whole(d)) {
        iconv_close(d->converter);
        rewind(d->raw);
        errno = 0;
        d->converter = open_guessed(d, encoding);
    }
    if (!is_open(d->converter) && !nnt_errno_is_shortage())
        return nnt_fail(err, -EILSEQ, "%s is not text in a known encoding; save it as UTF-8", name);
    if (!is_open(d->converter) || ferror(d->raw) || rewind_text(d, &(off64_t){0}, SEEK_SET) < 0)
        return nnt_fail_errno(err, "cannot read %s", name);
    return 0;
}

int nnt_text_file_decode(const char *name, nnt_text_encoding *encoding, FILE **file, nnt_error *err)
{
    if (fseek(*file, 0, SEEK_SET) < 0)
        return nnt_fail_errno(err, "cannot read %s more than once", name);
    NNT_AUTO(decoder) d = nnt_calloc(1, sizeof *d);
    if (!d)
        return nnt_fail_memory(err);
    d->raw = *file;
    NNT_TRY(open_converter(name, encoding, d, err));
    cookie_io_functions_t functions = {.read = read_text, .seek = rewind_text, .close = close_text};
    FILE *text = fopencookie(d, "r", functions);
    if (!text)
        return nnt_fail_memory(err);
    /* Short of memory for its own, stdio would read single bytes, too few for a character. */
    setvbuf(text, d->converted, _IOFBF, sizeof d->converted);
    d = NULL;
    *file = text;
    return 0;
}

/* Cuts an INI file into statements. */
#include "client/lib/ini_lines.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "client/lib/text_file.h"

#define BLANKS " \t\v\f"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0"

struct nnt_ini_lines {
    const char *path;
    char *text;
    const char *cursor;
    unsigned lines_read;
    unsigned first_line; /* Of `joined`. */
    unsigned cut_line;   /* Where a comment ended `joined` between two numbers, or 0. */
    char *unsplit;       /* What is left of `joined`, or NULL. */
    size_t length;
    char joined[NNT_INI_LINE_MAX_BYTES + 1];
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* `text` has room for one byte over the limit, and for the terminator. */
static int read_all(const char *path, FILE *file, char *text, size_t *size_bytes, nnt_error *err)
{
    *size_bytes = fread(text, 1, NNT_INI_MAX_BYTES + 1, file);
    if (ferror(file))
        return nnt_fail_errno(err, "cannot read %s", path);
    text[*size_bytes] = '\0';
    return 0;
}

/* It is decoded from memory, since the file may be a pipe. */
static int decode(const char *path, char *text, size_t *size_bytes, nnt_error *err)
{
    NNT_AUTO_FREE char *raw = nnt_malloc(*size_bytes);
    NNT_AUTO(FILE) file = raw ? fmemopen(memcpy(raw, text, *size_bytes), *size_bytes, "r") : NULL;
    if (!file)
        return nnt_fail_memory(err);
    NNT_TRY(nnt_text_file_decode(path, &(nnt_text_encoding){0}, &file, err));
    return read_all(path, file, text, size_bytes, err);
}

static int read_text(const char *path, FILE *file, char *text, nnt_error *err)
{
    size_t size_bytes;
    NNT_TRY(read_all(path, file, text, &size_bytes, err));
    /* Other bytes are left as they are, for they may be those of a file's name. */
    bool is_utf16 = starts_with(text, "\xFF\xFE") || starts_with(text, "\xFE\xFF");
    if (is_utf16 && size_bytes <= NNT_INI_MAX_BYTES)
        NNT_TRY(decode(path, text, &size_bytes, err));
    if (memchr(text, '\0', size_bytes))
        return nnt_fail(err, -EILSEQ, "%s is a binary or UTF-16 file, expected INI text in UTF-8",
                        path);
    if (size_bytes > NNT_INI_MAX_BYTES)
        return nnt_fail(err, -EFBIG, "%s is over the limit of %d MiB for an INI file", path,
                        NNT_INI_MAX_BYTES >> 20);
    text[nnt_text_file_trim_end(text, size_bytes)] = '\0';
    return 0;
}

int nnt_ini_lines_new(const char *path, nnt_ini_lines **lines, nnt_error *err)
{
    NNT_AUTO(FILE) file = fopen(path, "re");
    if (!file)
        return nnt_fail_errno(err, "cannot read %s", path);
    NNT_AUTO(nnt_ini_lines) made = nnt_calloc(1, sizeof *made);
    if (!made)
        return nnt_fail_memory(err);
    /* Only the pages that the file fills are ever touched. */
    made->text = nnt_malloc(NNT_INI_MAX_BYTES + 2);
    if (!made->text)
        return nnt_fail_memory(err);
    NNT_TRY(read_text(path, file, made->text, err));
    made->path = path;
    made->cursor = made->text;
    *lines = NNT_MOVE(made);
    return 0;
}

void nnt_ini_lines_free(nnt_ini_lines *lines)
{
    if (lines)
        free(lines->text);
    free(lines);
}

static size_t trimmed_length(const char *text, size_t length)
{
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        length--;
    return length;
}

/* A quote opens only where a value or an item of a list starts, so an apostrophe stays text. */
static bool may_open_quote(const nnt_ini_lines *lines)
{
    size_t length = trimmed_length(lines->joined, lines->length);
    return length > 0 && strchr("=:,", lines->joined[length - 1]);
}

/* As in "3;1", whose author may have meant a list. */
static bool cuts_numbers(const char *line, const char *comment)
{
    if (*comment != ';' || comment == line || !isdigit((unsigned char)comment[-1]))
        return false;
    const char *after = comment + 1;
    after += *after == '-';
    after += *after == '.';
    return isdigit((unsigned char)*after);
}

/* Adds one line of the file to `joined`, without its quotes and its comment. `*quote` is the one
 * that is open, or 0. */
static int join_line(nnt_ini_lines *lines, char *quote, nnt_error *err)
{
    const char *start = lines->cursor;
    const char *next = start;
    const char *end = next + strcspn(next, "\r\n");
    lines->cursor = end + (starts_with(end, "\r\n") ? 2 : *end != '\0');
    lines->lines_read++;

    /* On any line, since files get concatenated. */
    if (starts_with(next, BYTE_ORDER_MARK))
        next += strlen(BYTE_ORDER_MARK);
    for (next += strspn(next, BLANKS); next < end; next++) {
        if (!*quote && (*next == '#' || *next == ';'))
            break;
        char letter = *next;
        /* Text copied from a web page has these in place of spaces. */
        if (!*quote && starts_with(next, NO_BREAK_SPACE)) {
            letter = ' ';
            next++;
        }
        if (letter == *quote)
            *quote = 0;
        else if (!*quote && (letter == '"' || letter == '\'') && may_open_quote(lines))
            *quote = letter;
        else if (lines->length < NNT_INI_LINE_MAX_BYTES)
            lines->joined[lines->length++] = letter;
        else
            return nnt_fail(err, -E2BIG, "%s:%u: the line is over the limit of %d KiB", lines->path,
                            lines->first_line, NNT_INI_LINE_MAX_BYTES >> 10);
    }
    lines->cut_line = cuts_numbers(start, next) ? lines->lines_read : 0;
    return 0;
}

static int join_continued_lines(nnt_ini_lines *lines, nnt_error *err)
{
    lines->first_line = lines->lines_read + 1;
    lines->length = 0;
    char quote = 0;
    for (bool continues = true; continues;) {
        NNT_TRY(join_line(lines, &quote, err));
        lines->length = trimmed_length(lines->joined, lines->length);
        continues = lines->length > 0 && lines->joined[lines->length - 1] == '\\';
        lines->length -= continues;
    }
    if (quote)
        return nnt_fail(err, -EINVAL, "%s:%u: the quote %c is never closed", lines->path,
                        lines->first_line, quote);
    lines->joined[lines->length] = '\0';
    lines->unsplit = lines->joined;
    return 0;
}

int nnt_ini_lines_next(nnt_ini_lines *lines, char **statement, unsigned *line, nnt_error *err)
{
    while (lines->unsplit || *lines->cursor) {
        if (!lines->unsplit)
            NNT_TRY(join_continued_lines(lines, err));
        *statement = nnt_text_trim(strsep(&lines->unsplit, "|"));
        *line = lines->first_line;
        if (**statement)
            return 0;
    }
    *statement = NULL;
    return 0;
}

unsigned nnt_ini_lines_cut_line(const nnt_ini_lines *lines)
{
    return lines->unsplit ? 0 : lines->cut_line;
}

/* Feeds libcsv a line at a time, so that it gives one row for each request. */
#include "client/lib/data/table/rows.h"

#include <csv.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "base/checked.h"
#include "client/lib/data/table/cell.h"

enum {
    BUFFER_BYTES = 16 << 10
};

struct nnt_rows {
    const char *path;
    FILE *file;
    FILE *raw; /* What `file` decodes, and closes. */
    uint64_t raw_bytes;
    bool has_moved; /* Since the last report. */

    struct csv_parser parser;
    uint64_t first;
    bool after_return; /* The last row ended in CR, so an LF may follow. */

    nnt_row row;
    bool has_ended;
    int failure; /* Of a callback. */
    char *text;  /* The row's cells, one after another. */
    size_t text_bytes;
    size_t text_capacity;
    size_t cells_capacity;

    size_t position;
    size_t length;
    char buffer[BUFFER_BYTES];
};

void nnt_rows_free(nnt_rows *rows)
{
    if (!rows)
        return;
    if (rows->file)
        fclose(rows->file);
    csv_free(&rows->parser);
    free(rows->row.cells);
    free(rows->text);
    free(rows);
}

int nnt_rows_open(const char *path, nnt_text_encoding *encoding, nnt_rows **rows, nnt_error *err)
{
    struct stat status = {0};
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return nnt_fail(err, -EINVAL, "%s is not a regular file", path);
    NNT_AUTO(nnt_rows) made = nnt_calloc(1, sizeof *made);
    if (!made)
        return nnt_fail_memory(err);
    made->file = fopen(path, "re");
    if (!made->file)
        return nnt_fail_errno(err, "cannot open %s", path);
    made->path = path;
    made->raw = made->file;
    made->raw_bytes = (uint64_t)status.st_size;
    NNT_TRY(nnt_text_file_decode(path, encoding, &made->file, err));
    *rows = NNT_MOVE(made);
    return 0;
}

int nnt_rows_start(nnt_rows *rows, char separator, uint64_t first, nnt_error *err)
{
    clearerr(rows->file);
    if (fseek(rows->file, 0, SEEK_SET) < 0)
        return nnt_fail_errno(err, "cannot read it again");
    csv_free(&rows->parser);
    csv_init(&rows->parser, CSV_REPALL_NL);
    csv_set_delim(&rows->parser, (unsigned char)separator);
    csv_set_blk_size(&rows->parser, BUFFER_BYTES);
    rows->first = first;
    rows->after_return = false;
    rows->row.number = 0;
    rows->position = 0;
    rows->length = 0;
    return 0;
}

static void take_cell(void *data, size_t length, void *context)
{
    nnt_rows *rows = context;
    if (rows->failure || (length == 0 && csv_get_delim(&rows->parser) == ' '))
        return;
    if (rows->row.n_cells == NNT_TABLE_MAX_COLUMNS) {
        rows->failure = -E2BIG;
        return;
    }
    rows->failure =
        nnt_reserve(&rows->text, &rows->text_capacity, rows->text_bytes + length + 1, 1);
    if (rows->failure)
        return;
    char *place = rows->text + rows->text_bytes;
    if (length > 0)
        memcpy(place, data, length);
    const char *trimmed = nnt_cell_trim(place, length);
    length = strlen(trimmed);
    memmove(place, trimmed, length + 1);
    rows->text_bytes += length + 1;
    rows->row.n_cells++;
    if (length > 0)
        rows->row.n_filled = rows->row.n_cells;
}

static void end_row(int terminator, void *context)
{
    nnt_rows *rows = context;
    bool completes_crlf = terminator == '\n' && rows->after_return && rows->row.size_bytes == 1;
    rows->after_return = terminator == '\r';
    rows->row.number += !completes_crlf;
    rows->has_ended = true;
}

static int fail_quote(const nnt_rows *rows, nnt_error *err)
{
    return nnt_fail(err, -EINVAL, "row %" PRIu64 ", column %zu: a quote is not closed",
                    rows->row.number + 1, rows->row.n_cells + 1);
}

static int feed(nnt_rows *rows, const char *text, size_t length, nnt_error *err)
{
    uint64_t number = rows->row.number + 1;
    /* An empty first line ends before its zero byte. */
    bool is_first = number == 1 || (number == 2 && rows->row.size_bytes == 0 && *text == 0);
    if (is_first && memchr(text, '\0', length))
        return nnt_fail(
            err, -EILSEQ,
            "it starts with zero bytes; if the file is UTF-16 without a byte-order mark, "
            "set the encoding option to utf-16le or utf-16be");
    rows->row.size_bytes += length;
    bool spans_lines = csv_get_opts(&rows->parser) & CSV_STRICT;
    if (rows->row.size_bytes > NNT_TABLE_ROW_MAX_BYTES && spans_lines)
        return fail_quote(rows, err);
    if (rows->row.size_bytes > NNT_TABLE_ROW_MAX_BYTES)
        return nnt_fail(err, -E2BIG, "row %" PRIu64 " is over the limit of %d MiB", number,
                        NNT_TABLE_ROW_MAX_BYTES >> 20);
    size_t taken = csv_parse(&rows->parser, text, length, take_cell, end_row, rows);
    if (rows->failure == -E2BIG)
        return nnt_fail(err, -E2BIG, "row %" PRIu64 " is over the limit of %d columns", number,
                        NNT_TABLE_MAX_COLUMNS);
    if (taken < length && csv_error(&rows->parser) == CSV_EPARSE)
        return fail_quote(rows, err);
    if (taken < length || rows->failure)
        return nnt_fail_memory(err);
    /* A stray quote, as in 5" disk, is harmless until it swallows the rows below it. */
    if (!rows->has_ended && (text[length - 1] == '\n' || text[length - 1] == '\r'))
        csv_set_opts(&rows->parser, CSV_REPALL_NL | CSV_STRICT);
    return 0;
}

static bool is_at_end(FILE *file)
{
    int next = getc(file);
    ungetc(next, file);
    return next == EOF && feof(file);
}

static int refill(nnt_rows *rows, nnt_error *err)
{
    rows->has_moved = true;
    rows->position = 0;
    rows->length = ferror(rows->file) ? 0 : fread(rows->buffer, 1, BUFFER_BYTES, rows->file);
    if (rows->length == 0 && ferror(rows->file))
        return nnt_fail(err, -EIO, "row %" PRIu64 " cannot be read as text; save the file as UTF-8",
                        rows->row.number + 1);
    if (is_at_end(rows->file))
        rows->length = nnt_text_file_trim_end(rows->buffer, rows->length);
    return 0;
}

static int feed_line(nnt_rows *rows, nnt_error *err)
{
    const char *start = rows->buffer + rows->position;
    while (rows->position < rows->length) {
        char c = rows->buffer[rows->position++];
        if (c == '\n' || c == '\r')
            break;
    }
    return feed(rows, start, (size_t)(rows->buffer + rows->position - start), err);
}

/* Leaves `has_ended` false if there are no more. */
static int parse_row(nnt_rows *rows, nnt_error *err)
{
    rows->row = (nnt_row){.number = rows->row.number, .cells = rows->row.cells};
    rows->text_bytes = 0;
    rows->has_ended = false;
    rows->failure = 0;
    csv_set_opts(&rows->parser, CSV_REPALL_NL);
    while (!rows->has_ended) {
        if (rows->position == rows->length)
            NNT_TRY(refill(rows, err));
        if (rows->length == 0)
            break;
        NNT_TRY(feed_line(rows, err));
    }
    if (rows->has_ended || rows->row.size_bytes == 0)
        return 0;
    NNT_TRY(feed(rows, "\n", 1, err));
    return rows->has_ended ? 0 : fail_quote(rows, err);
}

int nnt_rows_report(nnt_rows *rows, const nnt_progress *progress, nnt_error *err)
{
    if (!rows->has_moved)
        return 0;
    rows->has_moved = false;
    uint64_t done_bytes = nnt_min((uint64_t)ftello(rows->raw), rows->raw_bytes);
    /* The end is reported once, when it has been met. */
    if (done_bytes == rows->raw_bytes && rows->length > 0)
        return 0;
    return nnt_progress_report(progress, rows->path, done_bytes, rows->raw_bytes, err);
}

int nnt_rows_next(nnt_rows *rows, const nnt_row **row, nnt_error *err)
{
    do {
        NNT_TRY(parse_row(rows, err));
        if (!rows->has_ended)
            return 0;
    } while (rows->row.n_filled == 0 || rows->row.number < rows->first);

    if (nnt_reserve(&rows->row.cells, &rows->cells_capacity, rows->row.n_cells, sizeof(char *)) < 0)
        return nnt_fail_memory(err);
    char *cell = rows->text;
    for (size_t i = 0; i < rows->row.n_cells; i++) {
        rows->row.cells[i] = cell;
        cell += strlen(cell) + 1;
    }
    *row = &rows->row;
    return 1;
}

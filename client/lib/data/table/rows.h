/* The rows of a delimited file, one at a time. */
#pragma once

#include <stdint.h>

#include "base/alloc.h"
#include "base/error.h"
#include "client/lib/data/progress.h"
#include "client/lib/text_file.h"

enum {
    NNT_TABLE_MAX_COLUMNS = 65536,
    NNT_TABLE_ROW_MAX_BYTES = 4 << 20,
};

typedef struct {
    uint64_t number; /* From 1, as a spreadsheet counts: empty rows too. */
    size_t size_bytes;
    size_t n_cells;
    size_t n_filled; /* Up to the last that is not empty. At least 1. */
    char **cells;    /* UTF-8, without quotes or padding. */
} nnt_row;

typedef struct nnt_rows nnt_rows;

/* Borrows the path. Errors of the other functions leave it to the caller to name the file. */
int nnt_rows_open(const char *path, nnt_text_encoding *encoding, nnt_rows **rows, nnt_error *err);
void nnt_rows_free(nnt_rows *rows);
NNT_DEFINE_AUTO(nnt_rows, nnt_rows_free)

/* Begins a pass over the rows from number `first` on. A space stands for any run of spaces. */
int nnt_rows_start(nnt_rows *rows, char separator, uint64_t first, nnt_error *err);

/* Reports how much of the file the pass has read, if that has changed. */
int nnt_rows_report(nnt_rows *rows, const nnt_progress *progress, nnt_error *err);

/* Gives the next row that is not empty, which lasts until the next call. Returns 1, or 0 at the
 * end, or an error. */
int nnt_rows_next(nnt_rows *rows, const nnt_row **row, nnt_error *err);

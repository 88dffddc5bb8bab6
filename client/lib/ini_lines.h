/* Turns the text of an INI file into plain statements, one to a line, as inih expects them. This
 * is where NNTrainer's dialect differs from inih's: comments, quotes, `\` and `|`. */
#pragma once

#include "base/alloc.h"
#include "base/error.h"

enum {
    NNT_INI_MAX_BYTES = 8 << 20,
    NNT_INI_LINE_MAX_BYTES = 64 << 10,
};

typedef struct nnt_ini_lines nnt_ini_lines;

/* Borrows `path` until it is freed. */
int nnt_ini_lines_new(const char *path, nnt_ini_lines **lines, nnt_error *err);
void nnt_ini_lines_free(nnt_ini_lines *lines);

/* Gives the next statement, trimmed and never empty, or NULL at the end. It lasts until the next
 * call. `line` is where it starts, from 1. */
int nnt_ini_lines_next(nnt_ini_lines *lines, char **statement, unsigned *line, nnt_error *err);

/* The line on which a `;` between two numbers ended the last statement given, or else 0. */
unsigned nnt_ini_lines_cut_line(const nnt_ini_lines *lines);

NNT_DEFINE_AUTO(nnt_ini_lines, nnt_ini_lines_free)

/* What the text of a table's cell says. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Cuts off spaces of any kind at both ends, in place. `text` has room for a terminator. */
char *nnt_cell_trim(char *text, size_t length);

/* Reads a finite number whose decimal mark is `decimal`, a point or a comma. The other mark, a
 * space or an apostrophe may stand between groups of three digits. */
bool nnt_cell_number(const char *text, char decimal, double *value);

/* Whether it is a number with either decimal mark. */
bool nnt_cell_is_number(const char *text);

/* Whether it is empty, or a way of saying that there is no value, such as NaN or N/A. */
bool nnt_cell_is_missing(const char *text);

enum {
    NNT_CELL_NAME_MAX_BYTES = 255
};

typedef struct {
    char text[NNT_CELL_NAME_MAX_BYTES + 1];
} nnt_cell_text;

/* In lower case and without spaces, for comparing names. What does not fit is cut off. */
nnt_cell_text nnt_cell_fold(const char *text);

/* On one line, with a space for each control character, and likewise cut. */
nnt_cell_text nnt_cell_plain(const char *text);

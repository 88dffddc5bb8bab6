/* Output for people. Whatever passes through here is made printable. */
#pragma once

#include <nnt/nnt.h>

#include "base/error.h"

/* Short text, passed by value: `ctl_say("%s", ctl_size(bytes).text)`. Any excess is cut. */
typedef struct {
    char text[256];
} ctl_phrase;

ctl_phrase ctl_phrase_of(const char *format, ...) NNT_PRINTF(1, 2);
void ctl_phrase_add(ctl_phrase *phrase, const char *format, ...) NNT_PRINTF(2, 3);

ctl_phrase ctl_count(uint64_t count, const char *noun); /* 3 steps */
ctl_phrase ctl_size(uint64_t size_bytes);               /* 1.5 MiB */
ctl_phrase ctl_duration(double seconds);                /* 2m05s */
ctl_phrase ctl_date(int64_t unix_ms);                   /* 2026-01-31 09:30 */
ctl_phrase ctl_shape(const nnt_shape *shape);           /* 1:28:28 */
ctl_phrase ctl_loss(double loss);                       /* 0.3120 */
ctl_phrase ctl_score(const nnt_score *score);           /* loss 0.3120  accuracy 88.41% */

/* Prints one line on standard output. */
void ctl_say(const char *format, ...) NNT_PRINTF(1, 2);

/* Prints a line whose value lines up with those of its neighbours. */
void ctl_say_field(const char *label, const char *format, ...) NNT_PRINTF(2, 3);

enum {
    CTL_MAX_COLUMNS = 15
};

typedef struct {
    ctl_phrase cells[CTL_MAX_COLUMNS];
} ctl_row;

typedef struct {
    const char *headings[CTL_MAX_COLUMNS]; /* A '>' before one aligns its column to the right. */
    void (*fill_row)(const void *item, ctl_row *row);
} ctl_table;

/* `items` is an array of `count` pointers, as in libnnt's lists. */
void ctl_say_table(const ctl_table *table, const void *items, size_t count);

/* The same, but the columns that would pass `line_columns` go in further tables below, each of
 * which repeats the first column. */
void ctl_say_folded_table(const ctl_table *table, const void *items, size_t count,
                          size_t line_columns);

/* Output for people. */
#include "client/nntctl/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/log.h"
#include "base/text.h"

enum {
    LINE_BYTES = 8192,
    LABEL_COLUMNS = 12,
    COLUMN_GAP = 2
};

NNT_PRINTF(2, 0) static void phrase_vadd(ctl_phrase *phrase, const char *format, va_list args)
{
    size_t used = strlen(phrase->text);
    vsnprintf(phrase->text + used, sizeof phrase->text - used, format, args);
    nnt_text_make_printable(phrase->text);
}

ctl_phrase ctl_phrase_of(const char *format, ...)
{
    ctl_phrase phrase = {0};
    va_list args;
    va_start(args, format);
    phrase_vadd(&phrase, format, args);
    va_end(args);
    return phrase;
}

void ctl_phrase_add(ctl_phrase *phrase, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    phrase_vadd(phrase, format, args);
    va_end(args);
}

ctl_phrase ctl_count(uint64_t count, const char *noun)
{
    return ctl_phrase_of("%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

ctl_phrase ctl_size(uint64_t size_bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)size_bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < NNT_COUNT(units); unit++)
        size /= 1024;
    return ctl_phrase_of("%.*f %s", unit > 0, size, units[unit]);
}

ctl_phrase ctl_duration(double seconds)
{
    if (!(seconds >= 0 && seconds < 1e15))
        return ctl_phrase_of("?");
    long long whole = llround(seconds);
    if (whole < 60)
        return ctl_phrase_of("%.*fs", seconds < 10, seconds);
    if (whole < 3600)
        return ctl_phrase_of("%lldm%02llds", whole / 60, whole % 60);
    return ctl_phrase_of("%lldh%02lldm", whole / 3600, whole / 60 % 60);
}

ctl_phrase ctl_date(int64_t unix_ms)
{
    ctl_phrase date = {"?"};
    time_t seconds = (time_t)(unix_ms / 1000);
    struct tm local;
    if (localtime_r(&seconds, &local))
        strftime(date.text, sizeof date.text, "%F %R", &local);
    return date;
}

ctl_phrase ctl_shape(const nnt_shape *shape)
{
    if (shape->rank == 0)
        return ctl_phrase_of("scalar");
    ctl_phrase phrase = {0};
    for (size_t axis = 0; axis < shape->rank; axis++)
        ctl_phrase_add(&phrase, "%s%zu", axis ? ":" : "", shape->dims[axis]);
    return phrase;
}

ctl_phrase ctl_loss(double loss)
{
    /* Four decimals would show a tiny loss as zero, and a huge one as a wall of digits. */
    double size = fabs(loss);
    bool is_ordinary = size == 0 || (size >= 1e-3 && size < 1e6);
    return ctl_phrase_of(is_ordinary ? "%.4f" : "%.2e", loss);
}

ctl_phrase ctl_score(const nnt_score *score)
{
    ctl_phrase phrase = ctl_phrase_of("loss %s", ctl_loss(score->loss).text);
    if (!isnan(score->accuracy))
        ctl_phrase_add(&phrase, "  accuracy %.2f%%", 100 * score->accuracy);
    return phrase;
}

NNT_PRINTF(1, 0) static void say_line(const char *format, va_list args)
{
    char line[LINE_BYTES];
    vsnprintf(line, sizeof line, format, args);
    nnt_text_make_printable(line);
    puts(line);
}

void ctl_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say_line(format, args);
    va_end(args);
}

void ctl_say_field(const char *label, const char *format, ...)
{
    printf("%-*s", LABEL_COLUMNS, label);
    va_list args;
    va_start(args, format);
    say_line(format, args);
    va_end(args);
}

/* Row 0 holds the headings. */
static ctl_row table_row(const ctl_table *table, void *const *items, size_t index)
{
    ctl_row row = {0};
    if (index > 0) {
        table->fill_row(items[index - 1], &row);
        return row;
    }
    for (size_t i = 0; i < CTL_MAX_COLUMNS && table->headings[i]; i++)
        row.cells[i] = ctl_phrase_of("%s", table->headings[i] + (table->headings[i][0] == '>'));
    return row;
}

/* The columns that are printed together: the first of all, and those from `first` up to `end`. */
typedef struct {
    size_t widths[CTL_MAX_COLUMNS];
    size_t first;
    size_t end;
} table_fold;

static bool has_column(const ctl_table *table, size_t column)
{
    return column < CTL_MAX_COLUMNS && table->headings[column];
}

static void say_row(const ctl_table *table, const ctl_row *row, const table_fold *fold)
{
    size_t spaces = 0; /* Held back until text follows, so that no line ends in them. */
    for (size_t i = 0; i < fold->end; i = i ? i + 1 : fold->first) {
        const char *cell = row->cells[i].text;
        size_t padding = fold->widths[i] - nnt_text_characters(cell);
        size_t before = table->headings[i][0] == '>' ? padding : 0;
        spaces += before;
        if (*cell) {
            printf("%*s%s", (int)spaces, "", cell);
            spaces = 0;
        }
        spaces += padding - before + COLUMN_GAP;
    }
    putchar('\n');
}

/* Moves on to as many of the next columns as fit, and at least one. */
static void advance_fold(const ctl_table *table, table_fold *fold, size_t line_columns)
{
    size_t used = fold->widths[0];
    for (fold->first = fold->end; has_column(table, fold->end); fold->end++) {
        used += COLUMN_GAP + fold->widths[fold->end];
        if (used > line_columns && fold->end > fold->first)
            return;
    }
}

void ctl_say_folded_table(const ctl_table *table, const void *items, size_t count,
                          size_t line_columns)
{
    table_fold fold = {.end = 1};
    for (size_t index = 0; index <= count; index++) {
        ctl_row row = table_row(table, items, index);
        for (size_t i = 0; i < CTL_MAX_COLUMNS; i++)
            fold.widths[i] = nnt_max(fold.widths[i], nnt_text_characters(row.cells[i].text));
    }
    do {
        if (fold.end > 1)
            putchar('\n');
        advance_fold(table, &fold, line_columns);
        for (size_t index = 0; index <= count; index++) {
            ctl_row row = table_row(table, items, index);
            say_row(table, &row, &fold);
        }
    } while (has_column(table, fold.end));
}

void ctl_say_table(const ctl_table *table, const void *items, size_t count)
{
    ctl_say_folded_table(table, items, count, SIZE_MAX);
}

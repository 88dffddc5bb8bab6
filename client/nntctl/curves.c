/* Plots training and validation loss against the epoch. */
#include "client/nntctl/curves.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "client/nntctl/terminal.h"

enum {
    MIN_COLUMNS = 8,
    MAX_COLUMNS = 140,
    MIN_ROWS = 3,
    MAX_ROWS = 13,
    MARGIN_COLUMNS = 12, /* A figure such as -1.234e+10, a space and the axis. */
    FRAME_ROWS = 5,      /* The key, the axis, its figures and a prompt, with one to spare. */
    ROWS_BETWEEN_FIGURES = 3,
    /* Past this ratio, a linear scale would press all but the first epochs into its last row. */
    MOST_LINEAR_RATIO = 50,
};

typedef enum {
    TRAINING,
    VALIDATION,
    N_CURVES,
} curve;

/* What a cell holds. A higher mark hides a lower one. */
typedef enum {
    BLANK,
    TRAINING_LINE,
    VALIDATION_LINE,
    TRAINING_POINT,
    VALIDATION_POINT,
    BOTH_POINTS,
    NOT_FINITE,
} mark;

static const struct {
    char letter;
    const char *colour;
    const char *meaning;
} marks[] = {
    [BLANK] = {' ', NULL, NULL},
    [TRAINING_LINE] = {'.', CTL_CYAN, NULL},
    [VALIDATION_LINE] = {'.', CTL_YELLOW, NULL},
    [TRAINING_POINT] = {'*', CTL_CYAN, "training"},
    [VALIDATION_POINT] = {'o', CTL_YELLOW, "validation"},
    [BOTH_POINTS] = {'@', CTL_GREEN, "both"},
    [NOT_FINITE] = {'!', CTL_RED, "not finite"},
};

typedef struct {
    nnt_epoch_info *const *epochs;
    size_t count;
    size_t columns;
    size_t rows;
    bool logarithmic;
    double low; /* These two are on that scale. */
    double high;
    bool colour;
    bool used[NNT_COUNT(marks)];
    unsigned char cells[MAX_ROWS][MAX_COLUMNS]; /* Marks, with row 0 at the top. */
} chart;

static const nnt_score *score_of(const nnt_epoch_info *epoch, curve which)
{
    return which == TRAINING ? epoch->train : epoch->valid;
}

static double scaled(const chart *c, double loss)
{
    return c->logarithmic ? log(loss) : loss;
}

static void choose_scale(chart *c)
{
    double least = INFINITY;
    double most = -INFINITY;
    for (size_t i = 0; i < c->count; i++) {
        for (curve which = 0; which < N_CURVES; which++) {
            const nnt_score *score = score_of(c->epochs[i], which);
            if (score && isfinite(score->loss)) {
                least = fmin(least, score->loss);
                most = fmax(most, score->loss);
            }
        }
    }
    c->logarithmic = least > 0 && most > MOST_LINEAR_RATIO * least;
    c->low = scaled(c, least);
    c->high = scaled(c, most);
    if (!(c->high > c->low))
        c->rows = 1;
}

/* By its number, since a long run has gaps among its epochs. */
static size_t column_of(const chart *c, size_t index)
{
    uint64_t first = c->epochs[0]->epoch;
    uint64_t span = c->epochs[c->count - 1]->epoch - first;
    double share = span ? (double)(c->epochs[index]->epoch - first) / (double)span : 0;
    return (size_t)lround(fmin(share, 1) * (double)(c->columns - 1));
}

static void put_mark(chart *c, size_t row, size_t column, mark new)
{
    unsigned char *cell = &c->cells[row][column];
    c->used[new] = true;
    if (new == VALIDATION_POINT &&*cell == TRAINING_POINT) {
        new = BOTH_POINTS;
        c->used[new] = true;
    }
    if (new > *cell)
        *cell = (unsigned char)new;
}

static size_t row_of(const chart *c, double height)
{
    double share = c->rows > 1 ? (c->high - height) / (c->high - c->low) : 0;
    return (size_t)lround(fmin(fmax(share, 0), 1) * (double)(c->rows - 1));
}

/* A column that stands for several epochs shows their mean, with dots for their spread. */
static void plot(chart *c, curve which)
{
    double sums[MAX_COLUMNS] = {0};
    size_t counts[MAX_COLUMNS] = {0};
    for (size_t i = 0; i < c->count; i++) {
        const nnt_score *score = score_of(c->epochs[i], which);
        size_t column = column_of(c, i);
        if (score && isfinite(score->loss)) {
            sums[column] += scaled(c, score->loss);
            counts[column]++;
            put_mark(c, row_of(c, scaled(c, score->loss)), column, TRAINING_LINE + which);
        } else if (score) {
            put_mark(c, 0, column, NOT_FINITE);
        }
    }
    size_t before = SIZE_MAX;
    double height_before = 0;
    for (size_t column = 0; column < c->columns; column++) {
        if (!counts[column])
            continue;
        double height = sums[column] / (double)counts[column];
        put_mark(c, row_of(c, height), column, TRAINING_POINT + which);
        for (size_t step = 1; before != SIZE_MAX && before + step < column; step++) {
            double share = (double)step / (double)(column - before);
            put_mark(c, row_of(c, height_before + share * (height - height_before)), before + step,
                     TRAINING_LINE + which);
        }
        before = column;
        height_before = height;
    }
}

static void say_mark(const chart *c, mark which)
{
    if (c->colour && marks[which].colour)
        printf("%s%c" CTL_PLAIN, marks[which].colour, marks[which].letter);
    else
        putchar(marks[which].letter);
}

static void say_key(const chart *c)
{
    size_t used = (size_t)printf("%s", c->logarithmic ? "loss, log scale" : "loss");
    for (mark which = TRAINING_POINT; which < NNT_COUNT(marks); which++) {
        if (!c->used[which])
            continue;
        size_t length = strlen("  * ") + strlen(marks[which].meaning);
        if (used + length > MARGIN_COLUMNS + c->columns) {
            putchar('\n');
            used = 0;
        }
        fputs("  ", stdout);
        say_mark(c, which);
        printf(" %s", marks[which].meaning);
        used += length;
    }
    putchar('\n');
}

static ctl_phrase figure_of_row(const chart *c, size_t row)
{
    bool is_last = row + 1 == c->rows;
    if (!isfinite(c->high) || (row % ROWS_BETWEEN_FIGURES && !is_last))
        return (ctl_phrase){0};
    double height =
        is_last ? c->low : c->high - (c->high - c->low) * (double)row / (double)(c->rows - 1);
    return ctl_phrase_of("%.4g", c->logarithmic ? exp(height) : height);
}

static void say_row(const chart *c, size_t row)
{
    printf("%*s |", MARGIN_COLUMNS - 2, figure_of_row(c, row).text);
    size_t end = c->columns;
    while (end && c->cells[row][end - 1] == BLANK)
        end--;
    for (size_t column = 0; column < end; column++)
        say_mark(c, c->cells[row][column]);
    putchar('\n');
}

static void say_epoch_axis(const chart *c)
{
    printf("%*s+", MARGIN_COLUMNS - 1, "");
    for (size_t column = 0; column < c->columns; column++)
        putchar('-');
    printf("\n%*s  ", MARGIN_COLUMNS - 2, "epoch");
    int used = printf("%" PRIu64, c->epochs[0]->epoch);
    if (c->count > 1)
        printf(" %*" PRIu64, (int)c->columns - used - 1, c->epochs[c->count - 1]->epoch);
    putchar('\n');
}

static size_t what_fits(size_t all, size_t taken, size_t least, size_t most)
{
    return nnt_min(nnt_max(all, taken + least) - taken, most);
}

void ctl_say_loss_curves(nnt_epoch_info *const *epochs, size_t count)
{
    if (count == 0)
        return;
    ctl_screen screen = ctl_output_screen();
    chart c = {
        .epochs = epochs,
        .count = count,
        .columns = what_fits(screen.columns, MARGIN_COLUMNS, MIN_COLUMNS, MAX_COLUMNS),
        .rows = what_fits(screen.rows, FRAME_ROWS, MIN_ROWS, MAX_ROWS),
        .colour = screen.colour,
    };
    choose_scale(&c);
    for (curve which = 0; which < N_CURVES; which++)
        plot(&c, which);
    putchar('\n');
    say_key(&c);
    for (size_t row = 0; row < c.rows; row++)
        say_row(&c, row);
    say_epoch_axis(&c);
}

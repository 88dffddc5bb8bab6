/* Lays out a confusion matrix. Columns are headed by number, so that names never widen them. */
#include "client/nntctl/confusion.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/text.h"

enum {
    MOST_NAME_CHARACTERS = 24,
    COLUMNS_OF_A_FILE = 120,
    CELL_GAP = 2,
    MOST_MISTAKES = 10,
};

typedef struct {
    const nnt_class_score *label;
    const nnt_class_score *prediction;
    uint64_t count;
} mistake;

ctl_phrase ctl_class_title(size_t number, const char *name)
{
    size_t length = 0;
    for (size_t characters = 0; name[length]; length++) {
        characters += nnt_text_starts_character(name[length]);
        if (characters > MOST_NAME_CHARACTERS)
            break;
    }
    return ctl_phrase_of("%zu%s%.*s%s", number, *name ? " " : "", (int)length, name,
                         name[length] ? "..." : "");
}

static ctl_phrase title_of(const nnt_class_score *score)
{
    return ctl_class_title(score->number, score->name);
}

static size_t output_columns(void)
{
    struct winsize size;
    bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    return is_known ? size.ws_col : COLUMNS_OF_A_FILE;
}

static size_t cell_columns(const nnt_class_report *report)
{
    uint64_t largest = report->count - 1;
    for (size_t i = 0; i < report->count * report->count; i++) {
        if (report->confusion[i] > largest)
            largest = report->confusion[i];
    }
    return strlen(ctl_phrase_of("%" PRIu64, largest).text) + CELL_GAP;
}

static void say_matrix(const nnt_class_report *report, size_t title_width, size_t cell_width)
{
    ctl_say("%s", "");
    ctl_say("%s", "confusion: a row for each true class, a column for each prediction");
    printf("%*s", (int)title_width, "");
    for (size_t i = 0; i < report->count; i++)
        printf("%*zu", (int)cell_width, i);
    putchar('\n');
    for (size_t label = 0; label < report->count; label++) {
        ctl_phrase title = title_of(report->items[label]);
        printf("%s%*s", title.text, (int)(title_width - nnt_text_characters(title.text)), "");
        for (size_t i = 0; i < report->count; i++)
            printf("%*" PRIu64, (int)cell_width, report->confusion[label * report->count + i]);
        putchar('\n');
    }
}

static void fill_mistake_row(const void *item, ctl_row *row)
{
    const mistake *found = item;
    *row = (ctl_row){{
        title_of(found->label),
        title_of(found->prediction),
        ctl_phrase_of("%" PRIu64, found->count),
    }};
}

/* Keeps `worst` in order, the commonest first. */
static void rank_mistake(mistake worst[MOST_MISTAKES], mistake found)
{
    for (size_t i = MOST_MISTAKES; i-- > 0 && found.count > worst[i].count;) {
        if (i + 1 < MOST_MISTAKES)
            worst[i + 1] = worst[i];
        worst[i] = found;
    }
}

static void say_mistakes(const nnt_class_report *report)
{
    static const ctl_table table = {{"TRUE CLASS", "TAKEN FOR", ">TIMES"}, fill_mistake_row};
    mistake worst[MOST_MISTAKES] = {0};
    for (size_t cell = 0; cell < report->count * report->count; cell++) {
        mistake found = {report->items[cell / report->count], report->items[cell % report->count],
                         report->confusion[cell]};
        if (found.label != found.prediction)
            rank_mistake(worst, found);
    }
    const mistake *rows[MOST_MISTAKES];
    size_t n_rows = 0;
    for (; n_rows < MOST_MISTAKES && worst[n_rows].count; n_rows++)
        rows[n_rows] = &worst[n_rows];
    if (!n_rows)
        return;
    ctl_say("%s", "");
    ctl_say("%s", "the commonest mistakes (--json has the whole confusion matrix)");
    ctl_say_table(&table, rows, n_rows);
}

void ctl_say_confusion(const nnt_class_report *report)
{
    size_t title_width = 0;
    for (size_t i = 0; i < report->count; i++)
        title_width = nnt_max(title_width, nnt_text_characters(title_of(report->items[i]).text));
    size_t cell_width = cell_columns(report);
    if (title_width + report->count * cell_width <= output_columns())
        say_matrix(report, title_width, cell_width);
    else
        say_mistakes(report);
}

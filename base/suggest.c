/* Ranks words by edit distance. */
#include "base/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/checked.h"

enum {
    LONGEST_WORD = 128
};

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours each cost one. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][LONGEST_WORD + 1];
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i - 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);
            row[j] = nnt_min(replaced, nnt_min(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                row[j] = nnt_min(row[j], rows[(i - 2) % 3][j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void nnt_suggestion_offer(nnt_suggestion *suggestion, const char *known)
{
    size_t typed_length = strlen(suggestion->word);
    size_t known_length = strlen(known);
    if (typed_length > LONGEST_WORD || known_length > LONGEST_WORD)
        return;

    size_t distance = edit_distance(suggestion->word, typed_length, known, known_length);
    bool abbreviated = typed_length >= 3 && strcasestr(known, suggestion->word);
    if (!abbreviated && 2 * distance > nnt_max(typed_length, known_length))
        return;
    if (suggestion->nearest && distance >= suggestion->distance)
        return;
    suggestion->nearest = known;
    suggestion->distance = distance;
    snprintf(suggestion->hint, sizeof suggestion->hint, "; did you mean \"%s\"?", known);
}

/* Reads numbers and names as people and spreadsheets write them, whatever the locale. */
#include "client/lib/data/table/cell.h"

#include <locale.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>
#include <wchar.h>
#include <wctype.h>

#include "base/alloc.h"
#include "base/parse.h"
#include "base/text.h"

#define MINUS_SIGN "\u2212"

enum {
    NUMBER_MAX_BYTES = 400, /* Any double, written out in full. */
    EXACT_DIGITS = 15,      /* A double holds any whole number that long. */
    GROUP_DIGITS = 3,
};

/* No-break, thin, narrow no-break and zero-width spaces, and a stray byte-order mark. */
static const char *const wide_spaces[] = {"\u00a0", "\u2009", "\u202f", "\u200b", "\ufeff"};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static size_t prefix_bytes(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? length : 0;
}

/* The length of the space that the text starts with, or 0. */
static size_t space_bytes(const char *text)
{
    if ((unsigned char)*text < 0x80)
        return *text == ' ' || (*text >= '\t' && *text <= '\r');
    size_t length = 0;
    for (size_t i = 0; i < NNT_COUNT(wide_spaces) && length == 0; i++)
        length = prefix_bytes(text, wide_spaces[i]);
    return length;
}

char *nnt_cell_trim(char *text, size_t length)
{
    text[length] = '\0';
    const char *limit = text + length;
    while (space_bytes(text) > 0)
        text += space_bytes(text);
    char *end = text;
    for (char *at = text; at < limit;) {
        size_t skipped = *at ? space_bytes(at) : 1;
        at += skipped ? skipped : 1;
        if (!skipped)
            end = at;
    }
    /* A NUL inside would hide the rest of the cell. */
    for (char *at = text; at < end; at++) {
        if (!*at)
            *at = '\x7f';
    }
    *end = '\0';
    return text;
}

/* A number as C writes it, being put together. */
typedef struct {
    char text[NUMBER_MAX_BYTES + 1];
    size_t length;
    size_t n_digits;
    uint64_t digits; /* Their value, without the point, while they are few. */
} plain_number;

static size_t take_digits(const char **text, plain_number *number)
{
    size_t count = 0;
    for (; is_digit(**text); (*text)++, count++) {
        number->text[number->length++] = **text;
        number->digits = number->digits * 10 + (uint64_t)(**text - '0');
    }
    number->n_digits += count;
    return count;
}

static bool take_sign(const char **text, plain_number *number)
{
    size_t minus_bytes = is_digit(**text) ? 0 : (**text == '-') + prefix_bytes(*text, MINUS_SIGN);
    if (minus_bytes > 0)
        number->text[number->length++] = '-';
    *text += minus_bytes + (**text == '+');
    return minus_bytes > 0;
}

static size_t group_mark_bytes(const char *text, char decimal)
{
    if (*text == '\'' || *text == (decimal == '.' ? ',' : '.'))
        return 1;
    return (unsigned char)*text < ' ' ? 0 : space_bytes(text);
}

static bool take_whole_part(const char **text, char decimal, plain_number *number)
{
    bool starts_with_zero = **text == '0';
    size_t first_group = take_digits(text, number);
    const char *mark = *text;
    size_t mark_bytes = group_mark_bytes(mark, decimal);
    if (mark_bytes == 0)
        return true;
    if (starts_with_zero || first_group == 0 || first_group > GROUP_DIGITS)
        return false;
    while (strncmp(*text, mark, mark_bytes) == 0) {
        *text += mark_bytes;
        if (take_digits(text, number) != GROUP_DIGITS)
            return false;
    }
    return true;
}

/* Both operands are exact, so the quotient is what strtod would give, much sooner. */
static double exact_quotient(uint64_t digits, size_t n_decimals)
{
    double divisor = 1;
    for (size_t i = 0; i < n_decimals; i++)
        divisor *= 10;
    return (double)digits / divisor;
}

bool nnt_cell_number(const char *text, char decimal, double *value)
{
    if (strlen(text) > NUMBER_MAX_BYTES)
        return false;
    plain_number number;
    number.length = 0;
    number.n_digits = 0;
    number.digits = 0;
    bool is_negative = take_sign(&text, &number);
    if (!take_whole_part(&text, decimal, &number))
        return false;
    size_t n_decimals = 0;
    if (*text == decimal) {
        text++;
        number.text[number.length++] = '.';
        n_decimals = take_digits(&text, &number);
    }
    if (number.n_digits == 0)
        return false;
    if (!*text && number.n_digits <= EXACT_DIGITS) {
        *value = (is_negative ? -1 : 1) * exact_quotient(number.digits, n_decimals);
        return true;
    }
    if (*text == 'e' || *text == 'E') {
        number.text[number.length++] = *text++;
        take_sign(&text, &number);
        take_digits(&text, &number);
    }
    number.text[number.length] = '\0';
    return !*text && nnt_parse_double(number.text, value);
}

bool nnt_cell_is_number(const char *text)
{
    double value;
    return nnt_cell_number(text, '.', &value) || nnt_cell_number(text, ',', &value);
}

bool nnt_cell_is_missing(const char *text)
{
    static const char *const words[] = {"",      "nan",     "n/a",     "na",     "<na>",
                                        "null",  "?",       "inf",     "-inf",   "#n/a",
                                        "#ref!", "#div/0!", "#value!", "#name?", "#num!"};
    for (size_t i = 0; i < NNT_COUNT(words); i++) {
        if (strcasecmp(text, words[i]) == 0)
            return true;
    }
    return false;
}

static void fold_in_this_locale(const char *text, char *folded)
{
    size_t length = 0;
    while (*text && length + MB_CUR_MAX <= NNT_CELL_NAME_MAX_BYTES) {
        wchar_t letter;
        size_t taken = mbrtowc(&letter, text, strnlen(text, MB_CUR_MAX), &(mbstate_t){0});
        if (taken > MB_CUR_MAX) {
            folded[length++] = *text++;
            continue;
        }
        if (space_bytes(text) == 0)
            length += wcrtomb(folded + length, (wchar_t)towlower((wint_t)letter), &(mbstate_t){0});
        text += taken;
    }
}

nnt_cell_text nnt_cell_fold(const char *text)
{
    /* Loading a locale takes too long to do for each name, so it is kept. */
    static _Atomic locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    nnt_cell_text folded = {0};
    locale_t before = uselocale(utf8);
    fold_in_this_locale(text, folded.text);
    uselocale(before);
    return folded;
}

nnt_cell_text nnt_cell_plain(const char *text)
{
    size_t length = strnlen(text, NNT_CELL_NAME_MAX_BYTES);
    while (length > 0 && !nnt_text_starts_character(text[length]))
        length--;
    nnt_cell_text plain = {0};
    memcpy(plain.text, text, length);
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)text[i] < ' ' || text[i] == '\x7f')
            plain.text[i] = ' ';
    }
    return plain;
}

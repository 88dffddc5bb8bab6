/* Strict wrappers around the C library's number parsers. */
#include "base/parse.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"

bool nnt_parse_u64(const char *text, uint64_t *out)
{
    if (*text == '+')
        text++;
    if (*text < '0' || *text > '9')
        return false;
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (errno || *end)
        return false;
    *out = value;
    return true;
}

bool nnt_parse_double(const char *text, double *out)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    char *end;
    double value = strtod_l(text, &end, plain);
    freelocale(plain);
    if (end == text || *end || !isfinite(value))
        return false;
    *out = value;
    return true;
}

bool nnt_parse_bool(const char *text, bool *out)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < NNT_COUNT(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *out = i % 2;
            return true;
        }
    }
    return false;
}

static bool parse_unit(const char *text, int *exponent)
{
    static const char *const units[][3] = {
        {"", "B", "B"},     {"K", "KB", "KiB"}, {"M", "MB", "MiB"},
        {"G", "GB", "GiB"}, {"T", "TB", "TiB"},
    };
    for (size_t i = 0; i < NNT_COUNT(units); i++) {
        for (size_t j = 0; j < NNT_COUNT(units[i]); j++) {
            if (strcasecmp(text, units[i][j]) == 0) {
                *exponent = 10 * (int)i;
                return true;
            }
        }
    }
    return false;
}

bool nnt_parse_size(const char *text, uint64_t *size_bytes)
{
    char digits[32] = "";
    size_t length = strspn(text, "0123456789.");
    if (length >= sizeof digits)
        return false;
    memcpy(digits, text, length);
    const char *unit = text + length + (text[length] == ' ');

    double number;
    int exponent;
    if (!nnt_parse_double(digits, &number) || !parse_unit(unit, &exponent))
        return false;
    double bytes = number * (double)(UINT64_C(1) << exponent);
    if (bytes < 1 || bytes >= 0x1p63)
        return false;
    *size_bytes = (uint64_t)bytes;
    return true;
}

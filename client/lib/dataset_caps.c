/* Parses the values of caps. */
#include "client/lib/dataset_caps.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/parse.h"

static bool parse_none(const char *text, uint64_t *cap)
{
    *cap = 0;
    return strcmp(text, "none") == 0;
}

const char *nnt_option_max_samples(const char *text, void *value)
{
    bool parsed = parse_none(text, value) || !nnt_option_positive_u64(text, value);
    return parsed ? NULL : "a whole number above 0, or none";
}

const char *nnt_option_max_bytes(const char *text, void *value)
{
    bool parsed = parse_none(text, value) || nnt_parse_size(text, value);
    return parsed ? NULL : NNT_SIZE_EXPECTED ", or none";
}

static bool parse_age(const char *text, uint64_t *age_ms)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
    char digits[32];
    size_t length = strspn(text, "0123456789.");
    snprintf(digits, sizeof digits, "%.*s", (int)length, text);
    double number;
    if (length >= sizeof digits || !nnt_parse_double(digits, &number))
        return false;
    for (size_t i = 0; i < NNT_COUNT(units); i++) {
        double ms = number * units[i].ms;
        if (strcmp(text + length, units[i].name) == 0 && ms >= 1 && ms < 0x1p63) {
            *age_ms = (uint64_t)(ms + 0.5);
            return true;
        }
    }
    return false;
}

const char *nnt_option_max_age(const char *text, void *value)
{
    bool parsed = parse_none(text, value) || parse_age(text, value);
    return parsed ? NULL : "a time such as 90s, 15m, 12h or 30d, or none";
}

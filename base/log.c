/* Formats log lines. */
#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void nnt_text_make_printable(char *text)
{
    for (unsigned char *c = (unsigned char *)text; *c; c++) {
        /* U+0080 to U+009F are controls too, and terminals obey them. */
        if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] <= 0x9f) {
            c[0] = '?';
            c[1] = '?';
        }
        if (*c < ' ' || *c == 0x7f)
            *c = '?';
    }
}

void nnt_log(nnt_log_level level, const char *format, ...)
{
    static const char *const prefixes[] = {
        [NNT_LOG_ERROR] = "error: ",
        [NNT_LOG_WARNING] = "warning: ",
        [NNT_LOG_INFO] = "",
    };
    char text[1400];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    nnt_text_make_printable(text);
    fprintf(stderr, "%s: %s%s\n", program_invocation_short_name, prefixes[level], text);
}

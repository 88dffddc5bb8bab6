/* Formats log lines. */
#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

static const struct {
    const char *prefix;
    int priority;
} levels[] = {
    [NNT_LOG_ERROR] = {"error: ", LOG_ERR},
    [NNT_LOG_WARNING] = {"warning: ", LOG_WARNING},
    [NNT_LOG_INFO] = {"", LOG_INFO},
};

typedef struct {
    char text[1400];
} log_line;

static nnt_log_run_sink *run_sink;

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

/* The variable is inherited by programs whose output goes elsewhere, so it names the stream. */
bool nnt_log_goes_to_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat about;
    if (!stream || fstat(STDERR_FILENO, &about) < 0)
        return false;
    char ours[48];
    snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)about.st_dev, (uintmax_t)about.st_ino);
    return strcmp(stream, ours) == 0;
}

void nnt_log_set_run_sink(nnt_log_run_sink *sink)
{
    run_sink = sink;
}

__attribute__((format(printf, 2, 0))) static void format_line(log_line *line, const char *format,
                                                              va_list args)
{
    vsnprintf(line->text, sizeof line->text, format, args);
    nnt_text_make_printable(line->text);
}

static void write_line(nnt_log_level level, const log_line *line)
{
    if (nnt_log_goes_to_journal())
        fprintf(stderr, "<%d>%s\n", levels[level].priority, line->text);
    else
        fprintf(stderr, "%s: %s%s\n", program_invocation_short_name, levels[level].prefix,
                line->text);
}

void nnt_log(nnt_log_level level, const char *format, ...)
{
    log_line line;
    va_list args;
    va_start(args, format);
    format_line(&line, format, args);
    va_end(args);
    write_line(level, &line);
}

void nnt_log_run(nnt_log_level level, uint32_t user, uint64_t run, const char *format, ...)
{
    log_line line;
    va_list args;
    va_start(args, format);
    format_line(&line, format, args);
    va_end(args);
    if (!run_sink || !run_sink(levels[level].priority, user, run, line.text))
        write_line(level, &line);
}

/* Copies a manual page from standard input to standard output, filling in the tables it names. */
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "client/nntctl/help.h"
#include "daemon/settings.h"

/* Prints text so that roff takes none of it for a request or an escape. */
static void print_plain(const char *text)
{
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '\n')
            fputs("\n.br\n\\&", stdout);
        else if (*text == '\\')
            fputs("\\e", stdout);
        else if (*text == '-')
            fputs("\\-", stdout);
        else
            putchar(*text);
    }
}

static void print_line(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    print_plain(text);
    puts(after);
}

static void print_entry(ctl_phrase term, const char *meaning)
{
    print_line(".TP\n\\fB", term.text, "\\fR");
    print_line("", meaning, "");
}

static void print_options(const ctl_option *const *options)
{
    for (; options && *options; options++)
        print_entry(ctl_spell_option(*options), (*options)->help);
}

static void print_global_options(void)
{
    print_options(ctl_global_options);
}

static void print_commands(void)
{
    for (const ctl_command *const *row = ctl_commands; *row; row++) {
        const ctl_command *command = *row;
        ctl_phrase usage = ctl_full_name(command);
        if (command->arguments)
            ctl_phrase_add(&usage, " %s", command->arguments);
        print_line(".SS \"", usage.text, "\"");
        print_line("", command->summary, ".");
        if (command->details)
            print_line(".PP\n", command->details, "");
        print_options(command->options);
    }
}

static void print_settings(const char *before, const char *between)
{
    for (size_t i = 0; i < nnt_n_daemon_settings; i++) {
        const nnt_daemon_setting *setting = &nnt_daemon_settings[i];
        print_entry(ctl_phrase_of("%s%s%s%s", before, setting->name, between, setting->argument),
                    setting->help);
    }
}

static void print_daemon_options(void)
{
    print_settings("--", " ");
}

static void print_daemon_keys(void)
{
    print_settings("", " = ");
}

static void copy_or_fill(const char *line)
{
    static const struct {
        const char *line;
        void (*print)(void);
    } tables[] = {
        {"%commands\n", print_commands},
        {"%global-options\n", print_global_options},
        {"%daemon-options\n", print_daemon_options},
        {"%daemon-keys\n", print_daemon_keys},
    };
    for (size_t i = 0; i < NNT_COUNT(tables); i++) {
        if (strcmp(line, tables[i].line) == 0) {
            tables[i].print();
            return;
        }
    }
    fputs(line, stdout);
}

int main(void)
{
    char line[256];
    while (fgets(line, sizeof line, stdin))
        copy_or_fill(line);
    return ferror(stdin) || fflush(stdout) != 0 || ferror(stdout);
}

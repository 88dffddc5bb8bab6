/* The manual names only commands and options that exist, and its links lead somewhere. */
#include <ctype.h>
#include <glob.h>
#include <unistd.h>

#include "tests/compat/help.h"

typedef void page_check(nnt_test_daemon *d, const char *page, const char *line, bool in_code);

static void for_each_line(nnt_test_daemon *d, page_check *check)
{
    glob_t pages;
    assert_int_equal(glob(NNT_TEST_SOURCE "/{README,docs/*}.md", GLOB_BRACE, NULL, &pages), 0);
    for (size_t i = 0; i < pages.gl_pathc; i++) {
        char *rest = copy_of(d, nnt_test_read(d, pages.gl_pathv[i], NULL));
        for (char *end = rest; (end = strstr(end, "\\\n"));)
            memset(end, ' ', 2);
        bool in_code = false;
        for (const char *line; (line = strtok_r(NULL, "\n", &rest));) {
            if (strncmp(line + strspn(line, " "), "```", 3) == 0)
                in_code = !in_code;
            else
                check(d, pages.gl_pathv[i], line, in_code);
        }
    }
    globfree(&pages);
}

/* `words` follow "nntctl". Gives NULL if they name no command. */
static const char *command_in(nnt_test_daemon *d, const char *words)
{
    static const char *overview;
    if (!overview)
        overview = help_of(d, "nntctl");

    char *rest = copy_of(d, words);
    const char *command = "";
    for (const char *word; (word = strtok_r(NULL, " ", &rest));) {
        if (strcmp(word, "--socket") == 0)
            strtok_r(NULL, " ", &rest);
        if (word[0] == '-')
            continue;
        command = text_of(d, "%s %s", command, word);
        if (strstr(overview, text_of(d, "\n %s  ", command)))
            break;
    }
    if (*command && !strstr(overview, text_of(d, "\n %s  ", command)))
        return NULL;
    return text_of(d, "nntctl%s", command);
}

static void check_command(nnt_test_daemon *d, const char *page, const char *line, bool in_code)
{
    const char *start = line + strspn(line, " $");
    bool is_ctl = strncmp(start, "nntctl ", 7) == 0 && isascii(start[7]); /* Not a diagram. */
    if (!in_code || (!is_ctl && strncmp(start, "nntd -", 6) != 0))
        return;
    char *words = copy_of(d, strchr(start, ' '));
    words[strcspn(words, "#|;&>")] = '\0';

    const char *command = is_ctl ? command_in(d, words) : "nntd";
    if (!command)
        fail_msg("%s: no such command: %s", page, line);
    const char *help = strstr(words, " -") ? help_of(d, command) : "";
    for (char *word; (word = strtok_r(NULL, " ", &words));) {
        word[strcspn(word, "=")] = '\0';
        if (word[0] == '-' && !lists_option(d, help, word))
            fail_msg("%s: %s has no option %s", page, command, word);
    }
}

DAEMON_TEST(command_lines_name_real_commands_and_options)
{
    for_each_line(d, check_command);
}

/* As GitHub makes it: in lower case, with hyphens for spaces, and without punctuation. */
static const char *anchor_of(char *heading)
{
    char *end = heading;
    for (const char *c = heading + strspn(heading, "# "); *c; c++) {
        if (isalnum((unsigned char)*c) || strchr(" -_", *c))
            *end++ = (char)(*c == ' ' ? '-' : tolower((unsigned char)*c));
    }
    *end = '\0';
    return heading;
}

static bool has_anchor(nnt_test_daemon *d, const char *page, const char *anchor)
{
    char *rest = copy_of(d, nnt_test_read(d, page, NULL));
    for (char *line; (line = strtok_r(NULL, "\n", &rest));) {
        if (line[0] == '#' && strcmp(anchor_of(line), anchor) == 0)
            return true;
    }
    return false;
}

static void check_links(nnt_test_daemon *d, const char *page, const char *line, bool in_code)
{
    int folder_length = (int)(strrchr(page, '/') - page);
    for (const char *at = line; !in_code && (at = strstr(at, "](")); at++) {
        const char *link = text_of(d, "%.*s", (int)strcspn(at + 2, ")"), at + 2);
        if (strstr(link, "://"))
            continue;
        char *anchor = copy_of(d, link);
        const char *file = strsep(&anchor, "#");
        const char *target = *file ? text_of(d, "%.*s/%s", folder_length, page, file) : page;
        if (access(target, F_OK) < 0 || (anchor && !has_anchor(d, target, anchor)))
            fail_msg("%s: nothing at %s", page, link);
    }
}

DAEMON_TEST(relative_links_lead_to_files_and_headings)
{
    for_each_line(d, check_links);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(command_lines_name_real_commands_and_options),
        with_own_daemon(relative_links_lead_to_files_and_headings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The configuration file: the one that is shipped, and as people type one. */
#include <ctype.h>
#include <sys/stat.h>

#include "tests/systemd/fixture.h"

static void start_with(nnt_test_daemon *d, const char *settings)
{
    d->option = text_of(d, "--config=%s", nnt_test_write_text(d, "nntd.conf", settings));
    nnt_test_daemon_start(d);
}

static unsigned socket_mode(const nnt_test_daemon *d)
{
    struct stat about;
    assert_int_equal(stat(d->socket, &about), 0);
    return about.st_mode & 0777;
}

/* Turns the examples on, and points every path at the scratch folder's "there". */
static const char *with_examples(nnt_test_daemon *d, const char *shipped)
{
    const char *settings = "";
    for (char *rest = (char *)text_of(d, "%s", shipped); rest;) {
        const char *line = strsep(&rest, "\n");
        if (line[0] == '#' && islower((unsigned char)line[1]))
            line++;
        const char *path = strstr(line, " = /");
        if (path)
            line = text_of(d, "%.*s = there", (int)(path - line), line);
        settings = text_of(d, "%s\n%s", settings, line);
    }
    return settings;
}

DAEMON_TEST(the_shipped_file_has_every_setting_and_each_is_accepted)
{
    const char *settings = with_examples(d, text_in(d, SHIPPED_SETTINGS));
    const char *help = succeed(d, "nntd", "--help").out;
    const char *end = strstr(help, "--config");
    assert_non_null(end);
    for (const char *option = help; (option = strstr(option, "--") + 2) < end;)
        assert_contains(settings, text_of(d, "\n%.*s = ", (int)strcspn(option, "="), option));

    assert_int_equal(mkdir(nnt_test_path(d, "there"), 0700), 0);
    start_with(d, settings);
    assert_int_equal(socket_mode(d), 0666);
    assert_int_equal(number_at(ctl_json(d, "status"), "threads"), 2);
}

DAEMON_TEST(the_file_is_read_as_people_type_it)
{
    start_with(d, "\xef\xbb\xbf; Mine\r\n[NNTD]\r\n"
                  "Threads=\"7\"   # not all\r\n"
                  "\tSOCKET_MODE: '660' ; the group too\r\n"
                  "  on_battery = Off\r\n"
                  "user-disk = None");
    assert_int_equal(socket_mode(d), 0660);
    assert_int_equal(number_at(ctl_json(d, "status"), "threads"), 7);
}

DAEMON_TEST(a_mistake_is_named_with_its_file_and_line)
{
    static const char *const cases[][2] = {
        {"on-battery = maybe", "on-battery: expected yes or no, got \"maybe\""},
        {"socket-mode = 0688", "socket-mode: expected an octal mode"},
        {"socket-mode =", "socket-mode: expected an octal mode"},
        {"user-disk = -1G", "user-disk: expected a size"},
        {"user-connections = 513", "user-connections: expected a number from 1 to 512"},
        {"max-cpu-load = 101", "max-cpu-load: expected a number from 0 to 100"},
        {"max-temperature = 70000", "max-temperature: expected degrees Celsius"},
        {"poll-interval = 0", "poll-interval: expected a number of seconds above 0"},
        {"# Old line ends\rthreads = 1", "expected UTF-8 lines"},
        {"state-dir = \"a", "state-dir: the quote is not closed"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        nnt_test_write_text(d, "bad.conf", text_of(d, "# Mine\n%s\n", cases[i][0]));
        assert_contains(ctl_expect(d, 2, NNT_TEST_ARGV("nntd", "--config", "bad.conf")).err,
                        text_of(d, "bad.conf:2: %s", cases[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_folder(the_shipped_file_has_every_setting_and_each_is_accepted),
        with_own_folder(the_file_is_read_as_people_type_it),
        with_own_folder(a_mistake_is_named_with_its_file_and_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What runs look like to people: curves, comparisons, and colour on a real terminal. */
#include <fcntl.h>
#include <math.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/io.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

static const char nntctl_path[] = NNT_TEST_BIN "/nntctl";

#define train(d, ...) text_at((d), ctl_json((d), "train", __VA_ARGS__), "run")

static const char *chart_in(const char *output)
{
    const char *chart = strstr(output, "\nloss");
    assert_non_null(chart);
    return chart + 1;
}

static size_t widest_line(const char *text)
{
    size_t widest = 0;
    for (; *text; text += strspn(text, "\r\n")) {
        size_t length = strcspn(text, "\r\n");
        widest = nnt_max(widest, length);
        text += length;
    }
    return widest;
}

static size_t occurrences(const char *text, char letter)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == letter;
    return count;
}

/* Without the key above it and the axis below. */
static const char *plot_of(nnt_test_daemon *d, const char *run)
{
    const char *start = strchr(chart_in(ctl(d, "run", "show", run)), '\n');
    return text_of(d, "%.*s", (int)(strstr(start, " +-") - start), start);
}

static void add_line(nnt_test_daemon *d, const char *name)
{
    nnt_test_write_text(d, "line.ini",
                        "[model]\nloss = mse\nbatch_size = 1\n"
                        "[optimizer]\ntype = sgd\nlearning_rate = 0.1\n"
                        "[y]\ntype = fully_connected\ninput_shape = 1\nunit = 1\n");
    ctl(d, "model", "add", name, "line.ini", "--seed", "1");
    write_npy(d, "one.npy", "<f4", "(1, 1)", &(float){1}, sizeof(float));
    write_npy(d, "huge.npy", "<f4", "(1, 1)", &(float){1e30F}, sizeof(float));
}

#define ONE_SAMPLE "--data", "one.npy", "--labels", "one.npy"

DAEMON_TEST(a_falling_loss_is_drawn_from_top_left_to_bottom_right)
{
    add_line(d, "falling");
    const char *run = train(d, "falling", ONE_SAMPLE, "--epochs", "8");
    const char *shown = ctl(d, "run", "show", run);
    double first = number_at(ctl_json(d, "run", "show", run), "epochs.0.train.loss");
    assert_mentions(chart_in(shown), "log scale", text_of(d, " %.4g |*", first), ".*\n           +",
                    " 8\n");
    assert_int_equal(occurrences(plot_of(d, run), '*'), 8);
    assert_int_equal(widest_line(chart_in(shown)), 79);
    for (const char *c = shown; *c; c++)
        assert_true(*c == '\n' || (*c >= ' ' && *c <= '~'));
}

DAEMON_TEST(one_epoch_a_flat_loss_and_thousands_of_epochs_are_drawn)
{
    add_line(d, "edge");
    assert_int_equal(occurrences(plot_of(d, train(d, "edge", ONE_SAMPLE, "--epochs", "1")), '*'),
                     1);

    const char *run = train(d, "edge", ONE_SAMPLE, "--epochs", "2000", "--set", "learning_rate=0");
    assert_int_equal(occurrences(plot_of(d, run), '|'), 1);
    assert_int_equal(occurrences(plot_of(d, run), '*'), 67);
    assert_mentions(chart_in(ctl(d, "run", "show", run)), " 2000\n");
}

DAEMON_TEST(a_run_that_diverged_is_shown_but_is_not_the_best)
{
    add_line(d, "wild");
    ctl_exits(d, 1, "train", "wild", ONE_SAMPLE, "--valid", "huge.npy", "--valid-labels",
              "one.npy");
    const char *list = ctl_json(d, "run", "list", "wild");
    assert_string_equal(text_at(d, list, "0.best_of_model"), "false");
    assert_string_equal(text_at(d, list, "0.final_loss"), "null");
    assert_mentions(ctl(d, "run", "show", text_at(d, list, "0.run")), "failed");
}

/* A run fails before it stores such an epoch, so the test plants them. */
DAEMON_TEST(losses_that_are_not_finite_are_marked)
{
    add_line(d, "planted");
    const char *run = train(d, "planted", ONE_SAMPLE, "--epochs", "4");
    nnt_test_daemon_stop(d);
    sqlite3 *db;
    assert_int_equal(sqlite3_open(text_of(d, "%s/nnt.db", d->state_dir), &db), SQLITE_OK);
    const char *sql = text_of(
        d,
        "UPDATE epochs SET train_loss = iif(epoch = 3, 9e999, -9e999) WHERE run = %s AND epoch > 2",
        run);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
    nnt_test_daemon_start(d);

    assert_mentions(chart_in(ctl(d, "run", "show", run)), "* training  ! not finite");
    assert_int_equal(occurrences(plot_of(d, run), '!'), 2);
    assert_int_equal(occurrences(plot_of(d, run), '*'), 2);
}

/* All that a short command writes to a terminal of that size. */
static const char *on_terminal(nnt_test_daemon *d, struct winsize size, const char *environment,
                               const char *arguments)
{
    enum {
        SCREEN_BYTES = 1 << 16
    };
    NNT_AUTO_CLOSE int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_true(terminal >= 0 && unlockpt(terminal) == 0);
    assert_int_equal(ioctl(terminal, TIOCSWINSZ, &size), 0);
    const char *line = text_of(d, "exec >%s 2>&1; unset NO_COLOR; export %s; exec \"$0\" %s",
                               ptsname(terminal), environment, arguments);
    nnt_test_process process = nnt_test_spawn(d, NNT_TEST_ARGV("/bin/sh", "-c", line, nntctl_path));
    char *screen = nnt_region_alloc(&d->region, SCREEN_BYTES, 1);
    assert_non_null(screen);
    /* Reading fails once the command has closed the other end. */
    size_t used = 0;
    for (ssize_t got; (got = read(terminal, screen + used, SCREEN_BYTES - 1 - used)) > 0;)
        used += (size_t)got;
    assert_int_equal(nnt_test_finish(d, process).status, 0);
    return screen;
}

DAEMON_TEST(curves_fit_the_terminal_and_have_colour_only_where_it_is_wanted)
{
    add_line(d, "seen");
    const char *show = text_of(d, "run show %s", train(d, "seen", ONE_SAMPLE, "--epochs", "4"));
    struct winsize wide = {.ws_row = 50, .ws_col = 120};
    assert_mentions(on_terminal(d, wide, "TERM=xterm", show), "\033[36m*\033[0m");
    assert_mentions(on_terminal(d, wide, "TERM=xterm NO_COLOR=", show), "\033[36m");
    assert_null(strchr(on_terminal(d, wide, "TERM=dumb", show), '\033'));

    const char *plain = on_terminal(d, wide, "TERM=xterm NO_COLOR=1", show);
    assert_null(strchr(plain, '\033'));
    assert_int_equal(widest_line(chart_in(plain)), 119);

    struct winsize small = {.ws_row = 10, .ws_col = 30};
    const char *chart = chart_in(on_terminal(d, small, "TERM=dumb", show));
    assert_int_equal(widest_line(chart), 29);
    assert_true(occurrences(chart, '\n') < small.ws_row);
}

DAEMON_TEST(progress_is_drawn_on_a_terminal_but_not_on_a_dumb_one_or_in_a_file)
{
    add_line(d, "watched");
    const char *command = "train watched --data one.npy --labels one.npy --epochs 2";
    struct winsize size = {.ws_row = 24, .ws_col = 80};
    assert_mentions(on_terminal(d, size, "TERM=xterm", command), "\033[K", "\033[32m");
    assert_null(strstr(on_terminal(d, size, "TERM=xterm NO_COLOR=1", command), "\033[3"));
    assert_null(strchr(on_terminal(d, size, "TERM=dumb", command), '\033'));
    assert_string_equal(ctl_exits(d, 0, "train", "watched", ONE_SAMPLE).err, "");
}

DAEMON_TEST(a_list_compares_runs_and_marks_the_best_of_each_model)
{
    add_blobs(d, "blobs", 48);
    add_classifier(d, "compared");
#define COMPARED "compared", "--data", "blobs", "--seed", "1"
    train(d, COMPARED, "--valid", "blobs", "--epochs", "1", "--set", "learning_rate=0");
    const char *best = train(d, COMPARED, "--valid", "blobs", "--epochs", "6");
    train(d, COMPARED, "--epochs", "30", "--batch-size", "16");

    const char *shown = ctl_json(d, "run", "show", best);
    double least = INFINITY;
    double most = 0;
    for (size_t i = 0; i < 6; i++) {
        least = fmin(least, number_at(shown, text_of(d, "epochs.%zu.valid.loss", i)));
        most = fmax(most, number_at(shown, text_of(d, "epochs.%zu.valid.accuracy", i)));
    }
    const char *list = ctl_json(d, "run", "list", "compared");
    assert_true(number_at(list, "1.best_loss") == least);
    assert_true(number_at(list, "1.best_accuracy") == most);
    assert_true(number_at(list, "1.final_loss") == number_at(shown, "epochs.5.valid.loss"));
    assert_string_equal(text_at(d, list, "1.epochs_done"), "6");
    assert_string_equal(text_at(d, list, "2.scored_on"), "train");
    for (size_t i = 0; i < 3; i++)
        assert_string_equal(text_at(d, list, text_of(d, "%zu.best_of_model", i)),
                            i == 1 ? "true" : "false");
    assert_mentions(text_at(d, list, "0.settings"), "seed=1", "learning_rate=0");

    add_line(d, "other");
    train(d, "other", ONE_SAMPLE);
    assert_int_equal(occurrences(ctl(d, "run", "list", "other"), '*'), 1);
    const char *table = ctl(d, "run", "list", "compared");
    assert_mentions(table, "learning_rate=0", "batch_size=16", text_of(d, "*%.4f", least));
    assert_null(strstr(table, "seed="));
}

DAEMON_TEST(a_list_is_folded_to_fit_a_terminal_but_not_in_a_pipe)
{
    add_line(d, "folded");
    train(d, "folded", ONE_SAMPLE);
    const char *piped = ctl(d, "run", "list", "folded");
    assert_int_equal(occurrences(piped, '\n'), 2);
    assert_mentions(piped, "STEPS  STARTED", "DIFFERENCES");

    struct winsize usual = {.ws_row = 24, .ws_col = 80};
    const char *seen = on_terminal(d, usual, "TERM=xterm", "run list folded");
    assert_true(widest_line(seen) < usual.ws_col);
    assert_mentions(seen, "STARTED", "\r\n\r\nRUN", "ACCURACY", "DIFFERENCES");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_falling_loss_is_drawn_from_top_left_to_bottom_right),
        cmocka_unit_test(one_epoch_a_flat_loss_and_thousands_of_epochs_are_drawn),
        cmocka_unit_test(a_run_that_diverged_is_shown_but_is_not_the_best),
        cmocka_unit_test(losses_that_are_not_finite_are_marked),
        cmocka_unit_test(curves_fit_the_terminal_and_have_colour_only_where_it_is_wanted),
        cmocka_unit_test(progress_is_drawn_on_a_terminal_but_not_on_a_dumb_one_or_in_a_file),
        cmocka_unit_test(a_list_compares_runs_and_marks_the_best_of_each_model),
        cmocka_unit_test(a_list_is_folded_to_fit_a_terminal_but_not_in_a_pipe),
    };
    return cmocka_run_group_tests(tests, nnt_test_daemon_setup, nnt_test_daemon_teardown);
}

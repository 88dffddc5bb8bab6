/* nntctl's own behaviour: help, usage, JSON, terminals and finding a daemon. */
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/io.h"
#include "base/paths.h"
#include "tests/e2e/ctl.h"
#include "tests/e2e/samples.h"

static const char nntctl_path[] = NNT_TEST_BIN "/nntctl";

typedef struct {
    const char *command;
    const char *arguments;
    const char *key;  /* A path that its JSON has. */
    const char *text; /* A part of what it prints without --json. */
} example;

/* Every command, in an order that works on a new daemon, whose ids start from 1. */
static const example examples[] = {
    {"model add", "m classifier.ini", "layers.1.outputs.0.shape", "added model m"},
    {"model list", "", "0.name", "PARAMETERS"},
    {"model show", "m", "trainable_parameters", "1:1:16"},
    {"dataset add", "d blobs.npy --labels blobs-labels.npy", "fields.1.dtype", "10 samples"},
    {"dataset append", "d blobs.npy --labels blobs-labels.npy", "samples", "20 samples"},
    {"dataset list", "", "0.samples", "SAMPLES"},
    {"dataset show", "d", "fields.0.shape", "float32"},
    {"train", "m --data d", "epochs.0.train.accuracy", "run 1 is done: 3 steps"},
    {"eval", "m --data d", "accuracy", "on 20 samples"},
    {"trace", "m --data d", "ops", "deviation"},
    {"infer", "m blobs.npy", "9.top.2.score", "sample 9: class"},
    {"infer", "m blobs.npy -o out.npy", "shape", "10:1:1:3"},
    {"plan", "m", "min_memory_bytes", "activations"},
    {"run list", "m", "0.state", "3/3"},
    {"run show", "1", "peak_rss_bytes", "3 of 3"},
    {"run export", "1 --csv run.csv --tensorboard board", "tensorboard.file", "exported run 1"},
    {"run watch", "1", "epochs.0.epoch", "epoch 1/1"},
    {"run wait", "1", "step_ms", "done"},
    {"checkpoint list", "m", "1.current", "current"},
    {"checkpoint restore", "m 1", "id", "now current"},
    {"checkpoint rm", "2", "id", "removed checkpoint 2"},
    {"train", "m --data random:100000000 --threads 1 --detach", "run", "nntctl run watch 2"},
    {"checkpoint save", "2", "step", "saved checkpoint"},
    {"run budget", "2 1G", "budget_bytes", "a budget of 1.0 GiB"},
    {"run cancel", "2", "state", "cancelled"},
    {"dataset limit", "d --max-samples 19", "max_samples", "19 samples"},
    {"dataset forget", "d 20", "forgotten", "18 samples"},
    {"model publish", "m base", "name", "as base"},
    {"model list", "--published", "0.name", "base"},
    {"model unpublish", "base", "name", "unpublished model base"},
    {"train", "m --data random:100000000 --threads 1 --background --detach", "background", "run 3"},
    {"run pause", "3", "state", "paused"},
    {"run resume", "3", "state", "run 3 is"},
    {"run cancel", "3", "state", "cancelled"},
    {"model add", "t classifier.ini --seed 1", "name", "added model t"},
    {"tune add", "o --model t --data d --holdout 0.4 --min-samples 500 --epochs 20 --seed 1",
     "new_samples", "added order o"},
    {"tune run", "o --force --wait", "orders.0.decisions.0.verdict.result.valid.loss", "promoted"},
    {"tune list", "", "0.state", "LATEST"},
    {"tune show", "o", "decisions.0.verdict.previous.valid.accuracy", "held out"},
    {"tune rollback", "o", "decisions.1.checkpoint", "rolled back"},
    {"tune rm", "o", "name", "removed order o"},
    {"model rm", "t", "name", "removed model t"},
    {"export", "m out.bin", "file", "out.bin"},
    {"layers", "", "layers.0.type", "fully_connected"},
    {"check", "", "checkpoints", "all is intact"},
    {"backup", "copy", "folder", "backed up"},
    {"model copy", "m n", "name", "to n"},
    {"model rm", "n", "name", "removed model n"},
    {"dataset rm", "d", "name", "removed dataset d"},
    {"status", "", "pid", "1 model, 0 datasets"},
};

/* Runs nntctl with the rest of a shell's command line. */
static nnt_test_outcome shell(nnt_test_daemon *d, int status, const char *line)
{
    return ctl_expect(
        d, status, NNT_TEST_ARGV("/bin/sh", "-c", text_of(d, "exec \"$0\" %s", line), nntctl_path));
}

static const char *run_example(nnt_test_daemon *d, const example *row, const char *option)
{
    return shell(d, 0, text_of(d, "%s %s %s", row->command, row->arguments, option)).out;
}

DAEMON_TEST(every_command_prints_one_json_value)
{
    write_classifier(d);
    write_blobs(d, "blobs", 10);
    for (size_t i = 0; i < NNT_COUNT(examples); i++) {
        const char *json = run_example(d, &examples[i], "--json");
        if (!has_key(json, examples[i].key))
            fail_msg("%s printed no %s: %s", examples[i].command, examples[i].key, json);
    }
}

DAEMON_TEST(every_command_reports_in_words)
{
    write_classifier(d);
    write_blobs(d, "blobs", 10);
    for (size_t i = 0; i < NNT_COUNT(examples); i++)
        assert_mentions(run_example(d, &examples[i], ""), examples[i].text);
}

static const example *example_for_help_line(nnt_test_daemon *d, const char *line)
{
    for (size_t i = 0; i < NNT_COUNT(examples); i++) {
        const char *start = text_of(d, "  %s ", examples[i].command);
        if (strncmp(line, start, strlen(start)) == 0)
            return &examples[i];
    }
    return NULL;
}

DAEMON_TEST(every_listed_command_has_help_and_an_example_here)
{
    nnt_test_daemon_stop(d);
    const char *heading = strstr(ctl(d, "--help"), "Commands");
    assert_non_null(heading);
    for (const char *line = strchr(heading, '\n') + 1; *line != '\n';
         line = strchr(line, '\n') + 1) {
        const example *row = example_for_help_line(d, line);
        assert_non_null(row);
        assert_mentions(shell(d, 0, text_of(d, "%s --help", row->command)).out,
                        text_of(d, "usage: nntctl %s ", row->command), "--json");
    }
    assert_mentions(ctl(d, "help", "run"), "run cancel");
    assert_mentions(ctl(d, "--version"), NNT_VERSION);
    assert_string_equal(text_at(d, ctl_json(d, "--version"), "version"), NNT_VERSION);
}

DAEMON_TEST(wrong_usage_exits_with_2_before_any_daemon_is_needed)
{
    nnt_test_daemon_stop(d);
    assert_mentions(shell(d, 2, "").err, "nntctl --help");
    assert_mentions(ctl_misuse(d, "model"), "nntctl model --help");
    assert_mentions(ctl_misuse(d, "trian"), "did you mean \"train\"");
    assert_mentions(ctl_misuse(d, "model", "shwo"), "did you mean \"show\"");
    assert_mentions(ctl_misuse(d, "watch", "1"), "did you mean \"run watch\"");
    assert_mentions(ctl_misuse(d, "train", "m", "--epoch=2"), "did you mean --epochs");
    assert_mentions(ctl_misuse(d, "train", "m", "--data"), "--data");
    assert_mentions(ctl_misuse(d, "train", "m", "--data=d", "--epochs=0"), "--epochs");
    assert_mentions(ctl_misuse(d, "train", "m", "--data=d", "--set", "loss"), "KEY=VALUE");
    assert_mentions(ctl_misuse(d, "infer", "m", "x", "--top=1", "-o", "y"), "not both");
    assert_mentions(ctl_misuse(d, "model", "add", "m"), "NAME FILE");
    assert_mentions(ctl_misuse(d, "status", "extra"), "extra");
    assert_mentions(ctl_misuse(d, "run", "show", "first"), "first");
}

DAEMON_TEST(global_options_go_anywhere)
{
    assert_int_equal(length_at(ctl(d, "--json", "model", "list"), ""), 0);
    assert_int_equal(length_at(ctl(d, "model", "--json", "list"), ""), 0);
    assert_mentions(ctl_error(d, "--socket", nnt_test_path(d, "absent"), "status"), "absent");
    assert_mentions(ctl_error(d, "status", "--socket", nnt_test_path(d, "absent")), "absent");
}

DAEMON_TEST(json_stays_valid_whatever_it_holds)
{
    static const float not_numbers[BLOB_FEATURES] = {NAN, NAN, NAN, NAN};
    assert_true(has_key(ctl_exits(d, 1, "model", "show", "\xff\"\n", "--json").out, "error"));
    assert_true(has_key(ctl_exits(d, 2, "--wrong", "--json").out, "error"));

    nnt_test_write_text(d, "linear.ini",
                        "[model]\nloss = mse\n"
                        "[fc]\ntype = fully_connected\ninput_shape = 1:1:4\nunit = 2\n");
    write_npy(d, "nan.npy", "<f4", "(1, 4)", not_numbers, sizeof not_numbers);
    ctl(d, "model", "add", "m", "linear.ini");
    assert_string_equal(text_at(d, ctl_json(d, "infer", "m", "nan.npy"), "0.top.0.score"), "null");
}

DAEMON_TEST(control_characters_never_reach_the_terminal)
{
    add_classifier(d, "m");
    assert_null(strchr(ctl(d, "export", "m", "\033[2J.bin"), '\033'));
    assert_null(strchr(ctl_error(d, "model", "show", "\033[2J"), '\033'));
}

DAEMON_TEST(a_failed_write_is_a_failure)
{
    assert_mentions(shell(d, 1, "status >/dev/full").err, "standard output");
    assert_mentions(shell(d, 1, "status --json >&-").err, "standard output");
}

/* What watching the run draws on a terminal, up to the first complete bar. */
static const char *watch_on_terminal(nnt_test_daemon *d, const char *run, unsigned short columns,
                                     const char *no_color)
{
    enum {
        SCREEN_BYTES = 1 << 16
    };
    NNT_AUTO_CLOSE int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    assert_true(terminal >= 0 && unlockpt(terminal) == 0);
    assert_int_equal(ioctl(terminal, TIOCSWINSZ, &(struct winsize){.ws_col = columns}), 0);
    const char *line = text_of(d, "export TERM=xterm NO_COLOR=%s; exec \"$0\" run watch %s 2>%s",
                               no_color, run, ptsname(terminal));
    nnt_test_process watcher = nnt_test_spawn(d, NNT_TEST_ARGV("/bin/sh", "-c", line, nntctl_path));

    char *screen = nnt_region_alloc(&d->region, SCREEN_BYTES, 1);
    assert_non_null(screen);
    for (double since_seconds = 0; !strstr(screen, "\033[K");) {
        size_t used = strlen(screen);
        if (read(terminal, screen + used, SCREEN_BYTES - 1 - used) <= 0)
            nnt_test_keep_waiting(&since_seconds, "a progress bar");
    }
    assert_int_equal(kill(watcher.pid, SIGTERM), 0);
    nnt_test_finish(d, watcher);
    *strstr(screen, "\033[K") = '\0';
    return screen + strspn(screen, "\r");
}

DAEMON_TEST(the_progress_bar_fits_the_terminal)
{
    add_classifier(d, "m");
    const char *run = start_endless_run(d, "m");
    assert_mentions(watch_on_terminal(d, run, 120, ""), "epoch 1/1000 [\033[32m", "loss", "acc",
                    "samples/s", "left");

    const char *narrow = watch_on_terminal(d, run, 40, "1");
    assert_mentions(narrow, "epoch 1/1000", "loss");
    assert_null(strchr(narrow, '\033'));
    assert_true(strlen(narrow) < 40);
}

static const char *status_without_a_named_socket(nnt_test_daemon *d)
{
    return ctl_expect(
               d, 0,
               NNT_TEST_ARGV("/usr/bin/env", "-u", "NNT_SOCKET", nntctl_path, "status", "--json"))
        .out;
}

DAEMON_TEST(a_daemon_is_started_only_where_none_was_named)
{
    nnt_test_daemon_stop(d);
    assert_mentions(ctl_error(d, "status"), d->socket);
    /* nntctl would rightly use the system's daemon, which no test may touch. */
    if (access(NNT_SYSTEM_SOCKET, F_OK) == 0)
        skip();

    /* The new daemon then becomes our child, for the teardown to stop. */
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    const char *status = status_without_a_named_socket(d);
    assert_string_equal(text_at(d, status, "state_dir"), nnt_test_path(d, "nnt"));
    d->pid = (pid_t)number_at(status, "pid");
    d->log = nnt_test_path(d, "nnt/nntd.log");
    assert_int_equal(number_at(status_without_a_named_socket(d), "pid"), d->pid);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_own_daemon(every_command_prints_one_json_value),
        with_own_daemon(every_command_reports_in_words),
        with_own_daemon(every_listed_command_has_help_and_an_example_here),
        with_own_daemon(wrong_usage_exits_with_2_before_any_daemon_is_needed),
        with_own_daemon(global_options_go_anywhere),
        with_own_daemon(json_stays_valid_whatever_it_holds),
        with_own_daemon(control_characters_never_reach_the_terminal),
        with_own_daemon(a_failed_write_is_a_failure),
        with_own_daemon(the_progress_bar_fits_the_terminal),
        with_own_daemon(a_daemon_is_started_only_where_none_was_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

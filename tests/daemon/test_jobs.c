/* How a real nntd queues, supervises and reports the jobs of real runners. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/io.h"
#include "daemon/bounds.h"
#include "tests/daemon/wire.h"

#define SET(name, text) PB(Setting, setting, .key = (name), .value = (text))
#define SECTION(title, ...)                                                                        \
    PB(Section, section, .name = (title), .settings = (Nnt__Pb__Setting *[]){__VA_ARGS__},         \
       .n_settings = NNT_COUNT(((Nnt__Pb__Setting *[]){__VA_ARGS__})))
#define RANDOM(count)                                                                              \
    PB(DataSource, data_source, .source_case = NNT__PB__DATA_SOURCE__SOURCE_RANDOM_SAMPLES,        \
       .random_samples = (count))
#define STATE(name) NNT__PB__RUN__STATE__##name

enum {
    INPUTS = 4,
    ENDLESS = 2000000000,
};

/* One dense layer. Gives its first checkpoint. */
static uint64_t add_model(int fd, char *name, char *units)
{
    Nnt__Pb__Section *sections[] = {
        SECTION("model", SET("type", "NeuralNetwork"), SET("loss", "mse"), SET("batch_size", "1")),
        SECTION("optimizer", SET("type", "sgd"), SET("learning_rate", "0.01")),
        SECTION("in", SET("type", "input"), SET("input_shape", "1:1:4")),
        SECTION("fc", SET("type", "fully_connected"), SET("unit", units)),
    };
    Nnt__Pb__Description *description =
        PB(Description, description, .n_sections = NNT_COUNT(sections), .sections = sections);
    Nnt__Pb__ModelAdd *add = PB(ModelAdd, model_add, .name = name, .description = description,
                                .has_seed = true, .seed = 1);
    return wire_call(fd, REQUEST(MODEL_ADD, add))->model->checkpoint;
}

static const Nnt__Pb__Run *train(int fd, char *model, uint64_t samples, uint64_t steps)
{
    Nnt__Pb__Train *request =
        PB(Train, train, .model = model, .data = RANDOM(samples), .has_steps = true, .steps = steps,
           .has_seed = true, .seed = 1, .has_threads = true, .threads = 1);
    return wire_call(fd, REQUEST(TRAIN, request))->run;
}

static const Nnt__Pb__Run *last_reply(int fd, Nnt__Pb__Request *request)
{
    const Nnt__Pb__Reply *reply = wire_call(fd, request);
    while (reply->more)
        reply = wire_receive(fd);
    assert_int_equal(reply->body_case, NNT__PB__REPLY__BODY_RUN);
    return reply->run;
}

static const Nnt__Pb__Run *show(int fd, uint64_t run)
{
    return last_reply(fd, REQUEST(RUN_SHOW, ID(run)));
}

static const Nnt__Pb__Run *wait_for(int fd, uint64_t run)
{
    return last_reply(fd, REQUEST(RUN_WATCH, ID(run)));
}

static const Nnt__Pb__Run *cancel(int fd, uint64_t run)
{
    return wire_call(fd, REQUEST(RUN_CANCEL, ID(run)))->run;
}

static uint64_t current_checkpoint(int fd, const char *model)
{
    return wire_call(fd, REQUEST(MODEL_SHOW, NAME(model)))->model->checkpoint;
}

static void send_infer(int fd, char *model, uint64_t samples)
{
    NNT_AUTO_FREE float *values = malloc(samples * INPUTS * sizeof *values);
    for (size_t i = 0; i < samples * INPUTS; i++)
        values[i] = 1;
    Nnt__Pb__Tensor *input =
        PB(Tensor, tensor, .has_dtype = true, .dtype = NNT_FLOAT32, .n_dims = 4,
           .dims = (uint64_t[]){samples, 1, 1, INPUTS}, .has_data = true,
           .data = {samples * INPUTS * sizeof *values, (uint8_t *)values});
    wire_send(fd,
              REQUEST(INFER, PB(Infer, infer, .model = model, .n_inputs = 1, .inputs = &input)));
}

/* The first output for one sample. */
static float infer(int fd, char *model)
{
    send_infer(fd, model, 1);
    const Nnt__Pb__Reply *reply = wire_receive(fd);
    assert_int_equal(reply->body_case, NNT__PB__REPLY__BODY_TENSORS);
    float output;
    memcpy(&output, reply->tensors->tensors[0]->data.data, sizeof output);
    while (reply->more)
        reply = wire_receive(fd);
    return output;
}

static pid_t only_runner(nnt_test_daemon *daemon)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/%d/task/%d/children", daemon->pid, daemon->pid);
    FILE *file = fopen(text, "re");
    assert_non_null(file);
    assert_non_null(fgets(text, sizeof text, file));
    fclose(file);
    char *rest;
    pid_t pid = (pid_t)strtol(text, &rest, 10);
    assert_true(pid > 1 && strtol(rest, NULL, 10) == 0);
    return pid;
}

static void a_models_second_run_waits_for_the_first(void **state)
{
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    uint64_t untrained = add_model(fd, "m", "2");
    uint64_t first = train(fd, "m", ENDLESS, ENDLESS)->id;
    const Nnt__Pb__Run *queued = train(fd, "m", 10, 10);
    uint64_t second = queued->id;
    assert_int_equal(queued->state, STATE(QUEUED));
    assert_contains(queued->reason, "waiting for run 1");
    wire_expect_refusal(fd, REQUEST(CHECKPOINT_SAVE, ID(second)), EAGAIN, "is queued");
    uint64_t third = train(fd, "m", 10, 10)->id;
    assert_int_equal(cancel(fd, third)->state, STATE(CANCELLED));
    assert_int_equal(wire_status(fd)->runs_queued, 1);
    assert_int_equal(current_checkpoint(fd, "m"), untrained);

    assert_int_equal(cancel(fd, first)->state, STATE(CANCELLED));
    const Nnt__Pb__Run *done = wait_for(fd, second);
    assert_int_equal(done->state, STATE(DONE));
    uint64_t result = done->checkpoint;
    assert_int_equal(current_checkpoint(fd, "m"), result);
}

static void a_refused_run_leaves_no_record(void **state)
{
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    add_model(fd, "m", "2");
    Nnt__Pb__Train *request = PB(Train, train, .model = "m", .data = RANDOM(4), .n_settings = 1,
                                 .settings = (char *[]){"colour=red"});
    wire_expect_refusal(fd, REQUEST(TRAIN, request), EINVAL, "colour");
    assert_int_equal(wire_call(fd, REQUEST(RUN_LIST, PB(RunList, run_list, )))->runs->n_runs, 0);
}

static void a_killed_runner_fails_only_its_run(void **state)
{
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    uint64_t untrained = add_model(fd, "m", "2");
    uint64_t run = train(fd, "m", ENDLESS, ENDLESS)->id;
    wire_call(fd, REQUEST(CHECKPOINT_SAVE, ID(run)));
    kill(only_runner(*state), SIGKILL);
    const Nnt__Pb__Run *failed = wait_for(fd, run);
    assert_int_equal(failed->state, STATE(FAILED));
    assert_contains(failed->reason, "SIGKILL");
    assert_int_equal(current_checkpoint(fd, "m"), untrained);
    assert_int_equal(wait_for(fd, train(fd, "m", 4, 4)->id)->state, STATE(DONE));
}

static void a_run_goes_on_after_a_stop_and_a_crash(void **state)
{
    nnt_test_daemon *daemon = *state;
    int fd = wire_open(daemon);
    add_model(fd, "m", "2");
    uint64_t run = train(fd, "m", ENDLESS, ENDLESS)->id;
    nnt_test_wait_until(show(fd, run)->progress->steps > 0);
    uint64_t steps = show(fd, run)->progress->steps;
    for (int crash = 0; crash < 2; crash++) {
        close(fd);
        (crash ? nnt_test_daemon_kill : nnt_test_daemon_stop)(daemon);
        nnt_test_daemon_start(daemon);
        fd = wire_open(daemon);
        assert_int_equal(show(fd, run)->state, STATE(RUNNING));
        assert_true(show(fd, run)->progress->steps >= steps);

        const Nnt__Pb__Checkpoint *saved =
            wire_call(fd, REQUEST(CHECKPOINT_SAVE, ID(run)))->checkpoint;
        assert_true(saved->kept && saved->step >= steps);
        steps = saved->step;
    }
    close(fd);
}

static void expect_every_kept_epoch_once(int fd, uint64_t count)
{
    uint64_t seen = 0;
    const Nnt__Pb__Reply *reply;
    do {
        reply = wire_receive(fd);
        assert_in_range(reply->run->n_epochs, 0, NNT_EPOCHS_PER_BATCH);
        for (size_t i = 0; i < reply->run->n_epochs; i++) {
            /* Of 20,000 epochs, the store keeps every fourth, and the last 5,000. */
            uint64_t next_kept = seen == 0 || seen >= count - 5000 ? seen + 1 : seen / 4 * 4 + 4;
            assert_in_range(reply->run->epochs[i]->epoch, seen + 1, next_kept);
            seen = reply->run->epochs[i]->epoch;
        }
    } while (reply->more);
    assert_int_equal(reply->run->state, STATE(DONE));
    assert_int_equal(seen, count);
}

static void a_watcher_that_reads_late_loses_no_kept_epoch(void **state)
{
    enum {
        EPOCHS = 20000
    };
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    NNT_AUTO_CLOSE int late = wire_open(*state);
    add_model(fd, "m", "2");
    uint64_t run = train(fd, "m", 1, EPOCHS)->id;
    wire_send(late, REQUEST(RUN_WATCH, ID(run)));
    wire_send(fd, REQUEST(RUN_WATCH, ID(run)));
    expect_every_kept_epoch_once(fd, EPOCHS);
    expect_every_kept_epoch_once(late, EPOCHS);
    wire_send(fd, REQUEST(RUN_SHOW, ID(run)));
    expect_every_kept_epoch_once(fd, EPOCHS);
}

static void watches_are_limited_and_end_with_their_client(void **state)
{
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    add_model(fd, "m", "2");
    uint64_t run = train(fd, "m", ENDLESS, ENDLESS)->id;
    int watcher = wire_open(*state);
    for (int i = 0; i <= NNT_MAX_LASTING_CALLS; i++)
        wire_send(watcher, REQUEST(RUN_WATCH, ID(run)));
    const Nnt__Pb__Reply *reply = wire_receive(watcher);
    while (reply->more)
        reply = wire_receive(watcher);
    assert_contains(reply->error->message, "already waits for 64 requests");
    close(watcher);
    nnt_test_wait_until(wire_status(fd)->connections == 1);
    assert_int_equal(show(fd, run)->state, STATE(RUNNING));
}

static void queued_runs_are_limited_until_one_ends(void **state)
{
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    add_model(fd, "m", "2");
    uint64_t last = 0;
    for (int i = 0; i < NNT_MAX_QUEUED; i++)
        last = train(fd, "m", ENDLESS, ENDLESS)->id;
    Nnt__Pb__Train *surplus = PB(Train, train, .model = "m", .data = RANDOM(1));
    wire_expect_refusal(fd, REQUEST(TRAIN, surplus), EBUSY, "256 unfinished runs");
    assert_memory_under(((nnt_test_daemon *)*state)->pid, "VmHWM", 14);
    cancel(fd, last);
    wire_call(fd, REQUEST(TRAIN, surplus));
}

static void short_jobs_are_bounded_and_end_with_their_client(void **state)
{
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    add_model(fd, "m", "2");
    int client = wire_open(*state);
    Nnt__Pb__Eval *endless =
        PB(Eval, eval, .model = "m", .data = RANDOM(ENDLESS), .has_threads = true, .threads = 1);
    for (int i = 0; i < NNT_MAX_SHORT_JOBS + 2; i++)
        wire_send(client, REQUEST(EVAL, endless));
    nnt_test_wait_until(wire_status(client)->runners >= NNT_MAX_SHORT_JOBS);
    assert_int_equal(wire_status(client)->runners, NNT_MAX_SHORT_JOBS);
    assert_true(isfinite(infer(fd, "m")));

    close(client);
    nnt_test_wait_until(wire_status(fd)->connections == 1);
    assert_int_equal(wire_status(fd)->runners, 1); /* The warm one. */
}

static void clients_that_do_not_read_hold_up_nobody(void **state)
{
    const size_t weight_bytes = sizeof(float) * (INPUTS + 1) * 500000;
    const nnt_test_daemon *daemon = *state;
    NNT_AUTO_CLOSE int fd = wire_open(daemon);
    add_model(fd, "wide", "500000");
    int stalled[NNT_MAX_SHORT_JOBS + 1];
    for (size_t i = 0; i < NNT_COUNT(stalled); i++) {
        stalled[i] = wire_open(daemon);
        Nnt__Pb__Export *export = PB(Export, export, .model = "wide", .format = "bin");
        wire_send(stalled[i], REQUEST(EXPORT_MODEL, export));
    }
    add_model(fd, "m", "1000");
    NNT_AUTO_CLOSE int hoarder = wire_open(daemon);
    send_infer(hoarder, "m", 10000);
    assert_true(wire_receive(hoarder)->more);
    assert_true(isfinite(infer(fd, "m")));
    assert_memory_under(daemon->pid, "VmHWM", 24);

    size_t received = 0;
    const Nnt__Pb__Reply *reply;
    while ((reply = wire_receive(stalled[0]))->more)
        received += reply->data.len;
    assert_int_equal(reply->body_case, NNT__PB__REPLY__BODY__NOT_SET);
    assert_in_range(received, weight_bytes, weight_bytes + 64);
    for (size_t i = 0; i < NNT_COUNT(stalled); i++)
        close(stalled[i]);
    nnt_close(&hoarder);
    nnt_test_wait_until(wire_status(fd)->runners == 1);
    assert_memory_under(daemon->pid, "VmRSS", 12);
}

static void inference_stays_warm_and_follows_the_current_checkpoint(void **state)
{
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    uint64_t untrained = add_model(fd, "m", "2");
    float before = infer(fd, "m");
    pid_t runner = only_runner(*state);
    assert_true(infer(fd, "m") == before);
    assert_int_equal(only_runner(*state), runner);

    wait_for(fd, train(fd, "m", 20, 20)->id);
    assert_true(infer(fd, "m") != before);
    wire_call(fd, REQUEST(CHECKPOINT_RESTORE, PB(CheckpointRestore, checkpoint_restore,
                                                 .model = "m", .has_id = true, .id = untrained)));
    assert_true(infer(fd, "m") == before);
    wire_call(fd, REQUEST(MODEL_REMOVE, NAME("m")));
    send_infer(fd, "m", 1);
    wire_expect_error(fd, ENOENT, "\"m\"");
}

static void only_so_many_models_stay_warm(void **state)
{
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    add_model(fd, "m", "2");
    char *names[NNT_MAX_WARM_MODELS + 2] = {"a", "b", "c", "d", "e", "f"};
    for (size_t i = 0; i < NNT_COUNT(names); i++)
        wire_call(fd, REQUEST(MODEL_COPY, PB(ModelCopy, model_copy, .from = "m", .to = names[i])));
    for (size_t i = 0; i < 2 * NNT_COUNT(names); i++)
        send_infer(fd, names[i % NNT_COUNT(names)], 1);
    for (size_t answered = 0; answered < 2 * NNT_COUNT(names);) {
        const Nnt__Pb__Reply *reply = wire_receive(fd);
        assert_int_not_equal(reply->body_case, NNT__PB__REPLY__BODY_ERROR);
        answered += !reply->more;
    }
    nnt_test_wait_until(wire_status(fd)->runners == NNT_MAX_WARM_MODELS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_models_second_run_waits_for_the_first),
        DAEMON_TEST(a_refused_run_leaves_no_record),
        DAEMON_TEST(a_killed_runner_fails_only_its_run),
        DAEMON_TEST(a_run_goes_on_after_a_stop_and_a_crash),
        DAEMON_TEST(a_watcher_that_reads_late_loses_no_kept_epoch),
        DAEMON_TEST(watches_are_limited_and_end_with_their_client),
        DAEMON_TEST(queued_runs_are_limited_until_one_ends),
        DAEMON_TEST(short_jobs_are_bounded_and_end_with_their_client),
        DAEMON_TEST(clients_that_do_not_read_hold_up_nobody),
        DAEMON_TEST(inference_stays_warm_and_follows_the_current_checkpoint),
        DAEMON_TEST(only_so_many_models_stay_warm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

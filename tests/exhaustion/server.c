/* Keeps the daemon that calls are swept against, and notes what it holds after each. */
#include "tests/exhaustion/server.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/client/image_files.h"

#define OK(call) assert_ok(call, problem)

nnt_test_daemon *server;
fault_plan *server_plan;

nnt_client *nnt;
static nnt_error problem;
uint64_t ended_run;

static const float values[12] = {1, 0, 0, 2, 0, 1, 3, 0, 1, 1, 0, 4};
static const float one_hot[9] = {1, 0, 0, 0, 1, 0, 0, 0, 1};
const nnt_tensor sample = {values, NNT_FLOAT32, 1, {1, {4}}};
const nnt_tensor label = {values, NNT_FLOAT32, 1, {1, {3}}};
const nnt_tensor samples = {values, NNT_FLOAT32, 1, {2, {3, 4}}};
const nnt_tensor labels = {one_hot, NNT_FLOAT32, 1, {2, {3, 3}}};

void free_result(void *address)
{
    nnt_free(*(void **)address);
}

void note_tensor(const nnt_tensor *tensor)
{
    note(tensor->data, nnt_shape_count(&tensor->shape) * (tensor->dtype == NNT_UINT8 ? 1 : 4));
}

/* The daemon's state. */

static bool is_quiet(void)
{
    RESULT(nnt_status_info, status);
    OK(nnt_status(nnt, &status, &problem));
    return status->staged_bytes == 0 && status->runs_running == 0 && status->runs_queued == 0;
}

static void note_model_state(const char *name)
{
    RESULT(nnt_checkpoint_list, list);
    OK(nnt_list_checkpoints(nnt, name, &list, &problem));
    note_text(name);
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i]->current)
            note_number((double)(list->items[i]->step + list->items[i]->size_bytes));
    }
    if (strcmp(name, "m") == 0) {
        TENSOR(bias);
        OK(nnt_variable_read(nnt, name, "out:bias", NULL, &bias, &problem));
        note_tensor(&bias);
    }
}

static void note_dataset_state(const char *name)
{
    RESULT(nnt_dataset_info, data);
    OK(nnt_dataset_show(nnt, name, &data, &problem));
    note_text(name);
    note_number((double)data->size_bytes);
    for (size_t i = 0; i < data->n_fields; i++) {
        note_number(data->fields[i]->min);
        note_number(data->fields[i]->max);
    }
    for (size_t i = 0; i < data->preprocessing.n_classes; i++)
        note_text(data->preprocessing.classes[i]);
    for (size_t i = 0; i < data->preprocessing.n_settings; i++)
        note_text(data->preprocessing.settings[i]);
}

static void note_daemon(void)
{
    nnt_test_wait_until(is_quiet());
    RESULT(nnt_model_list, models);
    RESULT(nnt_model_list, published);
    RESULT(nnt_dataset_list, datasets);
    RESULT(nnt_tune_order_list, orders);
    OK(nnt_list_models(nnt, &models, &problem));
    OK(nnt_list_published_models(nnt, &published, &problem));
    OK(nnt_list_datasets(nnt, &datasets, &problem));
    OK(nnt_list_tune_orders(nnt, &orders, &problem));
    for (size_t i = 0; i < models->count; i++)
        note_model_state(models->items[i]->name);
    for (size_t i = 0; i < datasets->count; i++)
        note_dataset_state(datasets->items[i]->name);
    note_number((double)(published->count * 10 + orders->count));
}

static void expect_gone(int rc)
{
    if (rc < 0 && rc != -ENOENT)
        fail_msg("%s", problem.message);
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *place)
{
    (void)about;
    (void)type;
    (void)place;
    return remove(path);
}

/* Operations make things called "new", and change the model "m" and the dataset "d". */
static void reset_to(const char *model)
{
    nftw("backup", remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    expect_gone(nnt_tune_remove(nnt, "new", &problem));
    expect_gone(nnt_model_unpublish(nnt, "new", &problem));
    expect_gone(nnt_model_remove(nnt, "new", &problem));
    expect_gone(nnt_model_remove(nnt, "m", &problem));
    expect_gone(nnt_dataset_remove(nnt, "new", &problem));
    expect_gone(nnt_dataset_remove(nnt, "d", &problem));
    OK(nnt_model_copy(nnt, model, "m", NULL, &problem));
    OK(nnt_dataset_add_tensors(nnt, "d", &samples, 1, &labels, 1, NULL, NULL, &problem));
}

static void reset_daemon(const void *argument)
{
    (void)argument;
    reset_to("base");
}

static void reset_to_big_model(const void *argument)
{
    (void)argument;
    reset_to("big");
}

const subject daemon_state = {reset_daemon, note_daemon};
const subject big_model_state = {reset_to_big_model, note_daemon};

/* A run waits for as long as the daemon cannot store its end, so a lasting shortage has to pass. */
static int end_long_shortage(void *since_seconds, const nnt_run_info *run)
{
    bool has_begun = server_plan->seen >= server_plan->first;
    bool is_long = nnt_clock_seconds() - *(double *)since_seconds > 1;
    if (has_begun && (run->state == NNT_RUN_PAUSED || is_long))
        fault_disarm(server_plan);
    return 0;
}

int train_model(const char *model, nnt_options options, uint64_t *id, nnt_error *err)
{
    NNT_TRY(nnt_train(nnt, model, options, id, err));
    RESULT(nnt_run_info, run);
    double since_seconds = nnt_clock_seconds();
    NNT_TRY(nnt_run_watch(nnt, *id, end_long_shortage, &since_seconds, &run, err));
    if (run->state != NNT_RUN_DONE)
        return nnt_fail(err, -ECANCELED, "%s", run->reason);
    note_number(run->train->loss);
    return 0;
}

/* The fixture. */

#define SETTINGS "[model]\nloss=cross\nbatch_size=2\nepochs=2\n[optimizer]\ntype=adam\n"
#define INPUT "[in]\ntype=input\ninput_shape=1:1:4\n"
#define OUTPUT "[out]\ntype=fully_connected\nunit=3\nactivation=softmax\n"

static void write_files(void)
{
    nnt_test_write_text(server, "m.ini", SETTINGS INPUT OUTPUT);
    nnt_test_write_text(server, "inner.ini", OUTPUT);
    nnt_test_write_text(server, "outer.ini", SETTINGS INPUT "[b]\nbackbone=inner.ini\n");
    nnt_test_write_text(server, "big.ini",
                        SETTINGS INPUT
                        "[frozen]\ntype=fully_connected\nunit=8192\ntrainable=false\n" OUTPUT);
    nnt_test_write_text(server, "table.csv",
                        "a,b,label\n1,\"2.5\",cat\n3,4,caf\xe9\n5,7,cat\n6,1,dog\n");
    nnt_test_write(server, "raw.dat", values, 7 * sizeof *values);
    OK(nnt_tensor_save("x.npy", &samples, &problem));
    OK(nnt_tensor_save("y.npy", &labels, &problem));
    static const char bitmap[58] =
        "BM\x3a\0\0\0\0\0\0\0\x36\0\0\0\x28\0\0\0\1\0\0\0\1\0\0\0\1\0\x18";
    nnt_test_write(server, place_file(server, "images/dog/c.bmp"), bitmap, sizeof bitmap);
    const char *pixels = "three rows of four RGB pixels in all";
    write_png(server, "images/cat/a.png",
              (test_image){4, 3, PNG_COLOR_TYPE_RGB, pixels, .orientation = 6});
    write_jpeg(server, "images/dog/b.jpg", (test_image){4, 3, TJPF_RGB, pixels, .orientation = 6});
}

int calls_setup(void **state)
{
    (void)state;
    server = nnt_test_daemon_new();
    assert_int_equal(chdir(server->folder), 0);
    const char *plan_path = nnt_test_path(server, "faults");
    server_plan = fault_plan_map(plan_path);
    setenv(FAULT_PLAN_VARIABLE, plan_path, 1);
    nnt_test_daemon_start(server);
    write_files();
    OK(nnt_connect(server->socket, &nnt, &problem));
    nnt_set_timeout(nnt, 60000);
    OK(nnt_model_add(nnt, "base", "m.ini", NNT_OPTIONS("seed=1"), NULL, &problem));
    OK(nnt_model_add(nnt, "big", "big.ini", NNT_OPTIONS("seed=1"), NULL, &problem));
    OK(nnt_dataset_add_tensors(nnt, "held", &samples, 1, &labels, 1, NULL, NULL, &problem));
    OK(nnt_model_export(nnt, "base", "m.bin", NULL, &problem));
    OK(train_model("base", NNT_OPTIONS("data=random:4", SEEDED), &ended_run, &problem));
    return 0;
}

int calls_teardown(void **state)
{
    (void)state;
    nnt_disconnect(nnt);
    nnt_test_daemon_free(server);
    return 0;
}

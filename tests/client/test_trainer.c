/* Custom training loops, through the library and a real daemon. */
#include <stdio.h>

#include "base/alloc.h"
#include "client/lib/link.h"
#include "tests/client/fixture.h"

#define SETTINGS "[model]\nbatch_size=4\n"
#define SGD "[optimizer]\ntype=sgd\nlearning_rate=0.5\n"
#define BODY "[x]\ntype=input\ninput_shape=2\n[a]\ntype=fully_connected\nunit=3\nactivation=tanh\n"
#define HEAD "[b]\ntype=fully_connected\nunit=2\nactivation=softmax\n"
#define JOINED SETTINGS "loss=cross\n" SGD BODY HEAD

#define AUTO_TENSOR __attribute__((cleanup(nnt_tensor_clear))) nnt_tensor
NNT_DEFINE_AUTO(nnt_trainer, nnt_trainer_close)

static const nnt_tensor x = {(const float[]){1, -1, 0.5F, 2, -1, 0}, NNT_FLOAT32, 0, {2, {3, 2}}};
static const nnt_tensor y = {(const int32_t[]){0, 1, 1}, NNT_INT32, 0, {1, {3}}};
static const nnt_trainer_batch labelled = {&x, 1, &y, 1, NULL};
static const nnt_trainer_batch unlabelled = {.inputs = &x, .n_inputs = 1};

static nnt_test_daemon *server;
static nnt_client *client;
static nnt_error err;

static int setup(void **state)
{
    nnt_test_daemon_setup(state);
    server = *state;
    assert_ok(nnt_connect(server->socket, &client, &err), err);
    return 0;
}

static int teardown(void **state)
{
    nnt_disconnect(client);
    return nnt_test_daemon_teardown(state);
}

/* A weight's first values depend only on the seed and its name. */
static nnt_trainer *add_and_open(const char *name, const char *text, nnt_options options)
{
    const char *path = nnt_test_write_text(server, "model.ini", text);
    assert_ok(nnt_model_add(client, name, path, NNT_OPTIONS("seed=1"), NULL, &err), err);
    nnt_trainer *trainer;
    assert_ok(nnt_trainer_open(client, name, options, &trainer, &err), err);
    return trainer;
}

static double loss_of(nnt_trainer *trainer, const nnt_trainer_batch *batch)
{
    double loss;
    assert_ok(nnt_trainer_forward(trainer, batch, NULL, NULL, 0, &loss, &err), err);
    return loss;
}

static void step(nnt_trainer *trainer, const nnt_trainer_batch *batch)
{
    loss_of(trainer, batch);
    assert_ok(nnt_trainer_backward(trainer, NULL, 0, NULL, &err), err);
    assert_ok(nnt_trainer_update(trainer, NNT_SCHEDULED_RATE, &err), err);
}

static float at(const nnt_tensor *tensor, size_t index)
{
    return ((const float *)tensor->data)[index];
}

static void expect_same(const nnt_tensor *a, const nnt_tensor *b, double tolerance)
{
    assert_int_equal(nnt_shape_count(&a->shape), nnt_shape_count(&b->shape));
    for (size_t i = 0; i < nnt_shape_count(&a->shape); i++)
        assert_close(at(a, i), at(b, i), tolerance);
}

static void expect_same_variable(nnt_trainer *a, nnt_trainer *b, const char *name, double tolerance)
{
    AUTO_TENSOR first = {0};
    AUTO_TENSOR second = {0};
    assert_ok(nnt_trainer_read(a, name, &first, &err), err);
    assert_ok(nnt_trainer_read(b, name, &second, &err), err);
    expect_same(&first, &second, tolerance);
}

static void expect_served(nnt_trainer *trainer, const char *model, bool same)
{
    AUTO_TENSOR served = {0};
    AUTO_TENSOR own = {0};
    assert_ok(nnt_infer(client, model, &x, 1, &served, 1, &err), err);
    assert_ok(nnt_trainer_forward(trainer, &unlabelled, NNT_OPTIONS("training=false"), &own, 1,
                                  NULL, &err),
              err);
    assert_int_equal(at(&served, 0) == at(&own, 0), same);
}

TEST(a_loop_gives_the_weights_of_an_ordinary_run)
{
    NNT_AUTO(nnt_trainer)
    trainer = add_and_open("run", SETTINGS "loss=cross\nclass_weights=1,3\n" BODY HEAD, NULL);
    assert_ok(nnt_tensor_save(nnt_test_path(server, "x.npy"), &x, &err), err);
    assert_ok(nnt_tensor_save(nnt_test_path(server, "y.npy"), &y, &err), err);
    NNT_AUTO_FREE char *data = nnt_format("data=%s/x.npy", server->folder);
    NNT_AUTO_FREE char *labels = nnt_format("labels=%s/y.npy", server->folder);
    uint64_t run;
    assert_ok(nnt_train(client, "run", NNT_OPTIONS(data, labels, "epochs=3"), &run, &err), err);
    assert_ok(nnt_run_wait(client, run, NULL, &err), err);
    for (int i = 0; i < 3; i++)
        step(trainer, &labelled);

    NNT_AUTO(nnt_trainer) trained = NULL;
    assert_ok(nnt_trainer_open(client, "run", NNT_OPTIONS("continue_train=true"), &trained, &err),
              err);
    step(trainer, &labelled);
    step(trained, &labelled);
    expect_same_variable(trainer, trained, "a:weight", 1e-6);
    expect_same_variable(trainer, trained, "b:bias:m", 1e-6);
}

TEST(a_weights_gradient_matches_central_differences)
{
    NNT_AUTO(nnt_trainer) trainer = add_and_open("differences", JOINED, NULL);
    nnt_trainer_batch batch = labelled;
    batch.sample_weights = &(nnt_tensor){(const float[]){2, 0, 0.5F}, NNT_FLOAT32, 0, {1, {3}}};
    loss_of(trainer, &batch);
    assert_ok(nnt_trainer_backward(trainer, NULL, 0, NULL, &err), err);
    AUTO_TENSOR gradient = {0};
    AUTO_TENSOR weight = {0};
    assert_ok(nnt_trainer_gradient(trainer, "a:weight", &gradient, &err), err);
    assert_ok(nnt_trainer_read(trainer, "a:weight", &weight, &err), err);
    for (size_t i = 0; i < 6; i++) {
        double losses[2];
        float original = at(&weight, i);
        for (int side = 0; side < 2; side++) {
            ((float *)weight.data)[i] = original + (side ? 0.01F : -0.01F);
            assert_ok(nnt_trainer_write(trainer, "a:weight", &weight, &err), err);
            losses[side] = loss_of(trainer, &batch);
        }
        ((float *)weight.data)[i] = original;
        assert_close(at(&gradient, i), (losses[1] - losses[0]) / 0.02, 2e-4);
    }
}

TEST(two_chained_models_learn_as_the_joined_one)
{
    NNT_AUTO(nnt_trainer) joined = add_and_open("joined", JOINED, NULL);
    NNT_AUTO(nnt_trainer) body = add_and_open("body", SETTINGS SGD BODY, NULL);
    NNT_AUTO(nnt_trainer)
    head = add_and_open("head", SETTINGS "loss=cross\n" SGD "[h]\ntype=input\ninput_shape=3\n" HEAD,
                        NULL);
    double first_loss = loss_of(joined, &labelled);
    for (int i = 0; i < 3; i++) {
        step(joined, &labelled);
        AUTO_TENSOR features = {0};
        AUTO_TENSOR gradient = {0};
        double loss;
        assert_ok(nnt_trainer_forward(body, &unlabelled, NULL, &features, 1, &loss, &err), err);
        assert_true(isnan(loss));
        step(head, &(nnt_trainer_batch){&features, 1, &y, 1, NULL});
        assert_ok(nnt_trainer_gradient(head, "h", &gradient, &err), err);
        assert_ok(nnt_trainer_backward(body, &gradient, 1, NULL, &err), err);
        assert_ok(nnt_trainer_update(body, 0.5, &err), err);
    }
    assert_true(loss_of(joined, &labelled) < first_loss);
    expect_same_variable(body, joined, "a:weight", 0);
    expect_same_variable(head, joined, "b:weight", 0);
}

TEST(only_a_commit_shows_and_it_includes_frozen_weights)
{
    NNT_AUTO(nnt_trainer)
    trainer = add_and_open("commit", JOINED, NNT_OPTIONS("a.trainable=false"));
    step(trainer, &labelled);
    assert_ok(nnt_trainer_write(trainer, "a:bias", &y, &err), err);
    uint64_t aside;
    assert_ok(nnt_trainer_commit(trainer, NNT_OPTIONS("current=false"), &aside, &err), err);
    expect_served(trainer, "commit", false);
    assert_ok(nnt_checkpoint_restore(client, "commit", aside, NULL, &err), err);
    expect_served(trainer, "commit", true);
    step(trainer, &labelled);
    assert_ok(nnt_trainer_commit(trainer, NULL, NULL, &err), err);
    expect_served(trainer, "commit", true);

    assert_ok(nnt_model_remove(client, "commit", &err), err);
    assert_refused(nnt_trainer_commit(trainer, NULL, NULL, &err), err, "was removed");
    assert_refused(nnt_trainer_reset(trainer, &err), err, "the trainer has ended");
}

TEST(wrong_calls_are_explained_and_lose_nothing)
{
    NNT_AUTO(nnt_trainer) t = add_and_open("wrong", JOINED, NULL);
    nnt_trainer *unopened;
    assert_refused(nnt_trainer_open(client, "wrong", NNT_OPTIONS("model.gradient_accumulation=4"),
                                    &unopened, &err),
                   err, "does not apply");
    nnt_tensor out;
    assert_refused(nnt_trainer_backward(t, NULL, 0, NULL, &err), err, "needs a forward pass");
    assert_refused(nnt_trainer_update(t, 1, &err), err, "no backward pass");
    assert_refused(nnt_trainer_gradient(t, "x", &out, &err), err, "before a backward pass");
    assert_refused(nnt_trainer_gradient(t, "z", &out, &err), err, "no input \"z\"");
    assert_refused(nnt_trainer_read(t, "a:wait", &out, &err), err, "no \"a:wait\"");
    loss_of(t, &unlabelled);
    assert_refused(nnt_trainer_backward(t, NULL, 0, NULL, &err), err, "no loss to start from");
    assert_refused(nnt_trainer_backward(t, &y, 1, NULL, &err), err, "gradient of \"b\"");

    double loss = loss_of(t, &labelled);
    const float zeros[10] = {0};
    nnt_tensor many = {zeros, NNT_FLOAT32, 0, {2, {5, 2}}};
    nnt_tensor bad = {(const float[]){0, 2, NAN}, NNT_FLOAT32, 0, {1, {3}}};
    nnt_tensor classes = {(const int32_t[]){0, 2, 1}, NNT_INT32, 0, {1, {3}}};
    nnt_trainer_batch batches[] = {
        {&many, 1, NULL, 0, NULL}, {&x, 1, &classes, 1, NULL}, {&x, 1, &y, 1, &bad}};
    const char *causes[] = {"batch_size is 4", "found class 2", "sample weights: element 2"};
    for (size_t i = 0; i < NNT_COUNT(batches); i++)
        assert_refused(nnt_trainer_forward(t, &batches[i], NULL, NULL, 0, NULL, &err), err,
                       causes[i]);
    assert_refused(nnt_trainer_write(t, "a:bias", &bad, &err), err, "NaN");
    assert_refused(nnt_trainer_write(t, "a:bias", &x, &err), err, "has shape");
    assert_true(loss_of(t, &labelled) == loss);

    assert_ok(nnt_trainer_backward(t, NULL, 0, NULL, &err), err);
    assert_refused(nnt_trainer_update(t, -2, &err), err, "learning rate");
    assert_ok(nnt_trainer_update(t, 1, &err), err);
    assert_refused(nnt_trainer_backward(t, NULL, 0, NULL, &err), err, "needs a forward pass");
    nnt_trainer *other;
    assert_refused(nnt_trainer_open(client, "absent", NULL, &other, &err), err, "absent");
    assert_refused(nnt_trainer_open(client, "wrong", NNT_OPTIONS("memory=1M"), &other, &err), err,
                   "the least that works");
}

/* The weight is larger than a frame, is kept in tiles, and does not fit the budget with its sum. */
TEST(a_large_weight_trains_within_a_budget)
{
    enum {
        ROWS = 2100,
        COLUMNS = 2048
    };
    NNT_AUTO(nnt_trainer)
    trainer = add_and_open(
        "large",
        SGD "[w]\ntype=fully_connected\ninput_shape=2100\nunit=2048\nweight_initializer=zeros\n",
        NNT_OPTIONS("memory=32M", "threads=1"));
    static float counting[ROWS];
    for (size_t i = 0; i < ROWS; i++)
        counting[i] = (float)i;
    nnt_tensor input = {counting, NNT_FLOAT32, 0, {1, {ROWS}}};
    nnt_tensor given = {counting, NNT_FLOAT32, 0, {1, {COLUMNS}}};
    loss_of(trainer, &(nnt_trainer_batch){.inputs = &input, .n_inputs = 1});
    assert_ok(nnt_trainer_backward(trainer, &given, 1, NULL, &err), err);
    AUTO_TENSOR gradient = {0};
    AUTO_TENSOR weight = {0};
    assert_ok(nnt_trainer_gradient(trainer, "w:weight", &gradient, &err), err);
    assert_ok(nnt_trainer_write(trainer, "w:weight", &gradient, &err), err);
    assert_ok(nnt_trainer_update(trainer, 3, &err), err);
    assert_ok(nnt_trainer_read(trainer, "w:weight", &weight, &err), err);
    for (size_t i = 0; i < (size_t)ROWS * COLUMNS; i += 997)
        assert_true(at(&weight, i) == -2 * counting[i / COLUMNS] * counting[i % COLUMNS]);
}

static int open_on(nnt_link *link, uint64_t *id)
{
    Nnt__Pb__TrainerOpen body = NNT__PB__TRAINER_OPEN__INIT;
    body.model = (char *)"own";
    NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
    NNT_TRY(nnt_link_send(link, NNT_REQUEST(TRAINER_OPEN, trainer_open, &body), &err));
    NNT_TRY(nnt_link_receive(link, NNT_REPLY(TRAINER), &reply, &err));
    *id = reply->trainer->trainer;
    return 0;
}

static int reset_on(nnt_link *link, uint64_t id)
{
    Nnt__Pb__TrainerCall call = NNT__PB__TRAINER_CALL__INIT;
    NNT_PB_SET(&call, trainer, id);
    call.body_case = NNT__PB__TRAINER_CALL__BODY_RESET;
    call.reset = NNT_BODY_EMPTY;
    return nnt_link_call(link, NNT_REQUEST(TRAINER_CALL, trainer_call, &call), NNT_REPLY(TRAINER),
                         NULL, &err);
}

static bool has_runners(void)
{
    NNT_AUTO_FREE char *path = nnt_format("/proc/%d/task/%d/children", server->pid, server->pid);
    FILE *children = fopen(path, "re");
    assert_non_null(children);
    bool any = fgetc(children) != EOF;
    fclose(children);
    return any;
}

TEST(a_trainer_belongs_to_its_connection_and_ends_with_it)
{
    nnt_test_daemon_stop(server);
    nnt_test_daemon_start(server);
    nnt_trainer_close(add_and_open("own", JOINED, NULL));
    NNT_AUTO_LINK(own);
    NNT_AUTO_LINK(other);
    assert_ok(nnt_link_open(&own, server->socket, &err), err);
    assert_ok(nnt_link_open(&other, server->socket, &err), err);
    uint64_t id = 0;
    assert_ok(open_on(&own, &id), err);
    assert_ok(reset_on(&own, id), err);
    assert_refused(reset_on(&other, id), err, "has no trainer");
    assert_refused(nnt_link_call(&other, NNT_REQUEST(TRAINER_CLOSE, trainer_close, NNT_BODY_ID(id)),
                                 NNT_REPLY_NONE, NULL, &err),
                   err, "has no trainer");
    assert_true(has_runners());
    nnt_link_close(&own);
    nnt_test_wait_until(!has_runners());

    assert_ok(open_on(&other, &id), err);
    assert_ok(
        nnt_link_send(&other, NNT_REQUEST(TRAINER_CLOSE, trainer_close, NNT_BODY_ID(id)), &err),
        err);
    nnt_test_wait_until(!has_runners());
}

static uint64_t stored_bytes(void)
{
    nnt_status_info *status;
    assert_ok(nnt_status(client, &status, &err), err);
    uint64_t size_bytes = status->stored_bytes;
    nnt_free(status);
    return size_bytes;
}

TEST(removing_a_model_ends_its_trainers_and_frees_its_bytes)
{
    NNT_AUTO(nnt_trainer) other = add_and_open("spared", JOINED, NULL);
    uint64_t before = stored_bytes();
    NNT_AUTO(nnt_trainer)
    trainer = add_and_open("removed",
                           JOINED "[c]\ntype=fully_connected\nunit=7\nactivation=softmax\n", NULL);
    assert_true(stored_bytes() > before);
    assert_ok(nnt_model_remove(client, "removed", &err), err);
    assert_refused(nnt_trainer_reset(trainer, &err), err, "its model was removed");
    nnt_test_wait_until(stored_bytes() == before);
    step(other, &labelled);
}

TEST(a_user_has_a_limited_number_of_trainers)
{
    nnt_trainer *trainers[16] = {add_and_open("many", JOINED, NULL)};
    for (size_t i = 1; i < NNT_COUNT(trainers); i++)
        assert_ok(nnt_trainer_open(client, "many", NULL, &trainers[i], &err), err);
    nnt_trainer *surplus;
    assert_refused(nnt_trainer_open(client, "many", NULL, &surplus, &err), err, "at most 16");
    for (size_t i = 0; i < NNT_COUNT(trainers); i++)
        nnt_trainer_close(trainers[i]);
}

TEST(a_trainer_ends_with_the_daemon)
{
    NNT_AUTO(nnt_trainer) trainer = add_and_open("stopped", JOINED, NULL);
    nnt_test_daemon_stop(server);
    assert_true(nnt_trainer_reset(trainer, &err) < 0);
    assert_true(nnt_trainer_reset(trainer, &err) < 0);
    nnt_test_daemon_start(server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_gives_the_weights_of_an_ordinary_run),
        cmocka_unit_test(a_weights_gradient_matches_central_differences),
        cmocka_unit_test(two_chained_models_learn_as_the_joined_one),
        cmocka_unit_test(only_a_commit_shows_and_it_includes_frozen_weights),
        cmocka_unit_test(wrong_calls_are_explained_and_lose_nothing),
        cmocka_unit_test(a_large_weight_trains_within_a_budget),
        cmocka_unit_test(a_trainer_belongs_to_its_connection_and_ends_with_it),
        cmocka_unit_test(removing_a_model_ends_its_trainers_and_frees_its_bytes),
        cmocka_unit_test(a_user_has_a_limited_number_of_trainers),
        cmocka_unit_test(a_trainer_ends_with_the_daemon),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}

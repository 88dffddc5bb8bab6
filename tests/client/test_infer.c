/* An inference in several requests, while the model's weights change between them. */
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "base/paths.h"
#include "tests/client/fixture.h"

#define DENSE NNT_TEST_DATA "/cases/nntrainer/dense/"

enum {
    SAMPLES = 50000, /* Two requests. */
    INPUTS = 6,
    OUTPUTS = 3,
};

/* Stands between a client and the daemon, and swaps the weights before passing a request on. It
 * passes no descriptor, so the client has to do without shared memory. */
typedef struct {
    const char *daemon_socket;
    nnt_client *direct;
    uint64_t checkpoints[2];
    unsigned swaps_left;
    int listener;
} relay;

static bool pass_on(int from, int to)
{
    char bytes[1 << 16];
    ssize_t got = read(from, bytes, sizeof bytes);
    return got > 0 && send(to, bytes, (size_t)got, MSG_NOSIGNAL) == got;
}

static void relay_connection(relay *self, int client)
{
    struct sockaddr_un address;
    NNT_AUTO_CLOSE int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool alive = nnt_socket_address(self->daemon_socket, &address, NULL) == 0 &&
                 connect(server, (struct sockaddr *)&address, sizeof address) == 0;
    for (bool answered = false; alive;) {
        struct pollfd ends[] = {{client, POLLIN, 0}, {server, POLLIN, 0}};
        poll(ends, 2, -1);
        if (ends[0].revents && answered && self->swaps_left > 0) {
            uint64_t next = self->checkpoints[self->swaps_left-- % 2];
            nnt_checkpoint_restore(self->direct, "m", next, NULL, NULL);
        }
        /* A reply to an inference may come in pieces, but then the client is silent. */
        answered = !ends[0].revents;
        alive = answered ? pass_on(server, client) : pass_on(client, server);
    }
}

static void *relay_until_shut_down(void *context)
{
    relay *self = context;
    for (int client; (client = accept4(self->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        relay_connection(self, client);
        close(client);
    }
    return NULL;
}

static void make_two_checkpoints(relay *self)
{
    nnt_error err;
    nnt_model_info *model;
    nnt_run_info *run;
    uint64_t id;
    assert_ok(nnt_connect(self->daemon_socket, &self->direct, &err), err);
    assert_ok(nnt_model_add(self->direct, "m", DENSE "model.ini",
                            NNT_OPTIONS("weights=" DENSE "init.bin"), &model, &err),
              err);
    assert_ok(nnt_train(self->direct, "m", NNT_OPTIONS("data=" DENSE "train.dat"), &id, &err), err);
    assert_ok(nnt_run_wait(self->direct, id, &run, &err), err);
    self->checkpoints[0] = model->checkpoint;
    self->checkpoints[1] = run->checkpoint;
    nnt_free(model);
    nnt_free(run);
}

/* Every sample is zeros. */
static int infer_amid_swaps(nnt_test_daemon *server, unsigned swaps, nnt_tensor *output,
                            nnt_error *err)
{
    relay self = {.daemon_socket = server->socket, .swaps_left = swaps};
    make_two_checkpoints(&self);
    struct sockaddr_un address;
    assert_ok(nnt_socket_address(nnt_test_path(server, "relay"), &address, err), *err);
    self.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(self.listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(self.listener, 1), 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, relay_until_shut_down, &self), 0);

    nnt_client *nnt;
    assert_ok(nnt_connect(address.sun_path, &nnt, err), *err);
    nnt_tensor input = {.data = nnt_region_alloc(&server->region, SAMPLES, INPUTS * sizeof(float)),
                        .dtype = NNT_FLOAT32,
                        .shape = {2, {SAMPLES, INPUTS}}};
    int rc = nnt_infer(nnt, "m", &input, 1, output, 1, err);

    nnt_disconnect(nnt);
    shutdown(self.listener, SHUT_RDWR);
    pthread_join(thread, NULL);
    close(self.listener);
    nnt_disconnect(self.direct);
    return rc;
}

static void all_outputs_come_from_one_checkpoint(void **state)
{
    nnt_error err;
    nnt_tensor output;
    /* Before the try with shared memory, the look-up of the model, and each of the two parts. */
    assert_ok(infer_amid_swaps(*state, 4, &output, &err), err);
    assert_int_equal(output.shape.dims[0], SAMPLES);
    const float *values = output.data;
    for (size_t i = 0; i < (size_t)SAMPLES * OUTPUTS; i++)
        assert_close(values[i], values[i % OUTPUTS], 1e-6);
    nnt_tensor_clear(&output);
}

static void weights_that_keep_changing_fail_the_call(void **state)
{
    nnt_error err;
    nnt_tensor output;
    assert_int_equal(infer_amid_swaps(*state, 1000, &output, &err), -EAGAIN);
    assert_contains(err.message, "changed during each of 5 attempts");
}

#define WITH_DAEMON(test)                                                                          \
    cmocka_unit_test_setup_teardown(test, nnt_test_daemon_setup, nnt_test_daemon_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_DAEMON(all_outputs_come_from_one_checkpoint),
        WITH_DAEMON(weights_that_keep_changing_fail_the_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

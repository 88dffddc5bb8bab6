/* Shared memory and fairness in inference, through a real nntd. */
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"
#include "client/lib/client.h"
#include "daemon/bounds.h"
#include "tests/daemon/wire.h"

enum {
    INPUTS = 4,
    SAMPLE_BYTES = INPUTS * sizeof(float),
    /* Of one output each: many seconds of work. */
    MANY_SAMPLES = 1 << 22,
};

static const char DENSE[] = "[fc]\ntype = fully_connected\nunit = 2\n";
static const char WIDE[] = "[fc]\ntype = fully_connected\nunit = 1000\n";
static const char RELU[] = "[out]\ntype = activation\nactivation = relu\n";

static nnt_client *connect_to(const nnt_test_daemon *daemon)
{
    nnt_client *client;
    nnt_error err;
    assert_ok(nnt_connect(daemon->socket, &client, &err), err);
    return client;
}

static void add_model(nnt_test_daemon *daemon, const char *name, size_t inputs, const char *layers)
{
    const char *text = nnt_region_format(&daemon->region,
                                         "[model]\ntype = NeuralNetwork\nloss = mse\n"
                                         "batch_size = 3\n[optimizer]\ntype = sgd\n"
                                         "[in]\ntype = input\ninput_shape = 1:1:%zu\n%s",
                                         inputs, layers);
    const char *path = nnt_test_write_text(daemon, "model.ini", text);
    nnt_client *client = connect_to(daemon);
    nnt_error err;
    assert_ok(nnt_model_add(client, name, path, NULL, NULL, &err), err);
    nnt_disconnect(client);
}

/* All zeros, and with no page allocated. */
static int sealed_memory(size_t size_bytes)
{
    int fd = memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    assert_int_equal(ftruncate(fd, (off_t)size_bytes), 0);
    assert_int_equal(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK), 0);
    return fd;
}

static void send_with(int fd, Nnt__Pb__Request *request, int shared_fd)
{
    nnt_error err;
    NNT_PB_SET(request, id, 1);
    assert_ok(nnt_frame_send_shared(fd, &request->base, shared_fd, &err), err);
}

typedef struct {
    const char *model;
    uint64_t samples;
    uint64_t input_offset;
    uint64_t output_offset; /* 0 for outputs in frames. */
} inference;

static void send_infer(int fd, int shared_fd, inference what)
{
    Nnt__Pb__Tensor *input =
        PB(Tensor, tensor, .n_dims = 2, .scale = 1, .dims = (uint64_t[]){what.samples, INPUTS});
    NNT_PB_SET(input, dtype, NNT_FLOAT32);
    NNT_PB_SET(input, shared_offset, what.input_offset);
    Nnt__Pb__Infer *body =
        PB(Infer, infer, .model = (char *)what.model, .n_inputs = 1, .inputs = &input,
           .has_output_offset = what.output_offset > 0, .output_offset = what.output_offset);
    Nnt__Pb__Request *request = REQUEST(INFER, body);
    NNT_PB_SET(request, shared, true);
    send_with(fd, request, shared_fd);
}

static void send_samples(int fd, const char *model, uint64_t samples)
{
    NNT_AUTO_CLOSE int memory = sealed_memory(samples * SAMPLE_BYTES);
    send_infer(fd, memory, (inference){.model = model, .samples = samples});
}

static const Nnt__Pb__Reply *receive_tensors(int fd)
{
    const Nnt__Pb__Reply *reply = wire_receive(fd);
    assert_int_equal(reply->body_case, NNT__PB__REPLY__BODY_TENSORS);
    return reply;
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

static size_t count_descriptors(nnt_test_daemon *daemon)
{
    glob_t found;
    const char *pattern = nnt_region_format(&daemon->region, "/proc/%d/fd/*", daemon->pid);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

/* Shared memory. */

static void only_a_sealed_memfd_is_taken(void **state)
{
    nnt_test_daemon *daemon = *state;
    NNT_AUTO_CLOSE int bystander = wire_open(daemon);
    size_t descriptors = count_descriptors(daemon);
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    const int unfit[] = {ends[0], ends[1], open("/dev/null", O_RDWR | O_CLOEXEC),
                         open(nnt_test_write_text(daemon, "file", "x"), O_RDWR | O_CLOEXEC),
                         memfd_create("unsealed", MFD_CLOEXEC | MFD_ALLOW_SEALING)};
    for (size_t i = 0; i < NNT_COUNT(unfit); i++) {
        int fd = wire_open(daemon);
        send_infer(fd, unfit[i], (inference){.model = "m", .samples = 1});
        wire_expect_error(fd, EBADF, "F_SEAL_SHRINK");
        wire_expect_closed(fd);
        close(unfit[i]);
    }
    nnt_test_wait_until(count_descriptors(daemon) == descriptors);
    assert_int_equal(wire_status(bystander)->runners, 0);
}

static void descriptors_that_nobody_claims_are_closed(void **state)
{
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    size_t descriptors = count_descriptors(*state);
    NNT_AUTO_CLOSE int memory = sealed_memory(1);
    for (int i = 0; i < 20; i++) {
        Nnt__Pb__Request *request = REQUEST(MODEL_LIST, EMPTY);
        NNT_PB_SET(request, shared, i % 2);
        send_with(fd, request, memory);
        assert_int_equal(wire_receive(fd)->body_case, NNT__PB__REPLY__BODY_MODELS);
    }
    nnt_test_wait_until(count_descriptors(*state) == descriptors);

    const uint8_t header[NNT_FRAME_HEADER_BYTES] = {100};
    assert_int_equal(nnt_frame_send_some(fd, header, 1, memory), 1);
    assert_int_equal(nnt_frame_send_some(fd, header + 1, 1, memory), 1);
    wire_expect_error(fd, EPROTO, "more than one descriptor");
    nnt_test_wait_until(count_descriptors(*state) == descriptors - 1);
}

static void bad_ranges_are_refused_and_the_runner_goes_on(void **state)
{
    add_model(*state, "m", INPUTS, WIDE);
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    NNT_AUTO_CLOSE int memory = sealed_memory(1 << 20);
    send_infer(fd, -1, (inference){.model = "m", .samples = 1});
    wire_expect_error(fd, EBADF, "did not arrive");
    send_infer(fd, memory, (inference){"m", 1, .input_offset = (1 << 20) - 1});
    wire_expect_error(fd, EINVAL, "outside the 1048576");
    send_infer(fd, memory, (inference){"m", 1, .input_offset = UINT64_MAX});
    wire_expect_error(fd, EINVAL, "outside the 1048576");
    send_infer(fd, memory, (inference){"m", 100, .output_offset = 4096});
    wire_expect_error(fd, EINVAL, "not allocated");
    send_infer(fd, memory, (inference){"m", 100, .output_offset = UINT64_MAX});
    assert_int_equal(receive_tensors(fd)->tensors->room_bytes, sizeof(float) * 100 * 1000);

    assert_int_equal(fallocate(memory, 0, 0, 1 << 20), 0);
    send_infer(fd, memory, (inference){"m", 100, .output_offset = 4096});
    const Nnt__Pb__Tensors *outputs = receive_tensors(fd)->tensors;
    assert_int_equal(outputs->tensors[0]->shared_offset, 4096);
    assert_true(outputs->model_ns > 0);
}

/* Sends bytes through a model that leaves them as they are. */
static void check_identity(nnt_client *client, size_t samples, size_t width)
{
    size_t count = samples * width;
    NNT_AUTO_FREE uint8_t *bytes = malloc(count);
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)(i % 251);
    nnt_tensor input = {
        .data = bytes, .dtype = NNT_UINT8, .scale = 1, .shape = {2, {samples, width}}};
    nnt_tensor output;
    nnt_error err;
    assert_ok(nnt_infer(client, "m", &input, 1, &output, 1, &err), err);
    assert_int_equal(output.shape.dims[0], samples);
    const float *values = output.data;
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++)
        wrong += values[i] != (float)bytes[i];
    assert_int_equal(wrong, 0);
    nnt_tensor_clear(&output);
}

static void a_sample_may_be_larger_than_a_frame(void **state)
{
    const size_t width = NNT_FRAME_MAX_BYTES / sizeof(float) + 1;
    nnt_test_daemon *daemon = *state;
    add_model(daemon, "m", width, RELU);
    nnt_client *client = connect_to(daemon);
    check_identity(client, 1, width);
    nnt_disconnect(client);
    assert_memory_under(daemon->pid, "VmHWM", 14);
}

/* Sets what the client's one connection believes its daemon speaks, and gives its shared memory. */
static nnt_shared assume_protocol(nnt_client *client, uint32_t protocol)
{
    NNT_AUTO_LEASE(lease);
    nnt_error err;
    assert_ok(nnt_client_lease(client, &lease, &err), err);
    lease.link.protocol = protocol;
    return lease.link.shared;
}

static void shared_memory_is_reused_and_kept_from_old_daemons(void **state)
{
    add_model(*state, "m", 1000, RELU);
    nnt_client *client = connect_to(*state);
    assume_protocol(client, 1);
    check_identity(client, 1100, 1000);
    assert_null(assume_protocol(client, NNT_PROTOCOL_SHARED).data);

    check_identity(client, 1100, 1000);
    nnt_shared first = assume_protocol(client, NNT_PROTOCOL_SHARED);
    assert_int_equal(first.size_bytes, (1 + sizeof(float)) * 1100 * 1000);
    check_identity(client, 1000, 1000);
    assert_ptr_equal(assume_protocol(client, NNT_PROTOCOL_SHARED).data, first.data);
    nnt_disconnect(client);
}

static void several_outputs_lie_apart_in_shared_memory(void **state)
{
    enum {
        SAMPLES = 200,
        WIDTH = 1000
    };
    add_model(*state, "m", INPUTS,
              "[a]\ntype = fully_connected\nunit = 1000\ninput_layers = in\n"
              "[b]\ntype = fully_connected\nunit = 1000\ninput_layers = in\n");
    float values[SAMPLES * INPUTS];
    for (size_t i = 0; i < NNT_COUNT(values); i++)
        values[i] = (float)i;
    nnt_tensor input = {.data = values, .dtype = NNT_FLOAT32, .shape = {2, {SAMPLES, INPUTS}}};
    nnt_tensor shared[2];
    nnt_tensor framed[2];
    nnt_client *client = connect_to(*state);
    nnt_error err;
    assert_ok(nnt_infer(client, "m", &input, 1, shared, 2, &err), err);
    assert_non_null(assume_protocol(client, 1).data);
    assert_ok(nnt_infer(client, "m", &input, 1, framed, 2, &err), err);
    for (size_t i = 0; i < 2; i++) {
        assert_memory_equal(shared[i].data, framed[i].data, sizeof(float) * SAMPLES * WIDTH);
        nnt_tensor_clear(&shared[i]);
        nnt_tensor_clear(&framed[i]);
    }
    nnt_disconnect(client);
}

/* Fairness. */

static void a_call_keeps_its_checkpoint_while_later_ones_get_the_new(void **state)
{
    add_model(*state, "m", INPUTS, WIDE);
    NNT_AUTO_CLOSE int slow = wire_open(*state);
    send_samples(slow, "m", 3000);
    const Nnt__Pb__Reply *reply = receive_tensors(slow);
    uint64_t old = reply->tensors->checkpoint;
    uint64_t samples = reply->tensors->tensors[0]->dims[0];

    NNT_AUTO_CLOSE int fd = wire_open(*state);
    wire_call(fd, REQUEST(MODEL_REMOVE, NAME("m")));
    add_model(*state, "m", INPUTS, DENSE);
    send_samples(fd, "m", 1);
    assert_int_not_equal(receive_tensors(fd)->tensors->checkpoint, old);

    do {
        reply = receive_tensors(slow);
        assert_int_equal(reply->tensors->checkpoint, old);
        samples += reply->tensors->tensors[0]->dims[0];
    } while (reply->more);
    assert_int_equal(samples, 3000);
    nnt_test_wait_until(wire_status(fd)->runners == 1);
}

static void huge_requests_do_not_hold_up_a_small_one(void **state)
{
    add_model(*state, "m", INPUTS,
              "[a]\ntype = fully_connected\nunit = 2000\n[b]\ntype = fully_connected\nunit = 1\n");
    NNT_AUTO_CLOSE int memory = sealed_memory(1);
    const uint64_t input_bytes = (uint64_t)MANY_SAMPLES * SAMPLE_BYTES;
    assert_int_equal(fallocate(memory, 0, 0, (off_t)(input_bytes + MANY_SAMPLES * sizeof(float))),
                     0);
    NNT_AUTO_CLOSE int greedy = wire_open(*state);
    for (int i = 0; i < 4; i++)
        send_infer(greedy, memory, (inference){"m", MANY_SAMPLES, .output_offset = input_bytes});
    wire_status(greedy);

    NNT_AUTO_CLOSE int fd = wire_open(*state);
    for (int i = 0; i < 5; i++) {
        send_samples(fd, "m", 1);
        receive_tensors(fd);
    }
    assert_false(is_readable(greedy));
    assert_int_equal(wire_status(fd)->runners, 1);
    nnt_close(&greedy);
    nnt_test_wait_until(wire_status(fd)->connections == 1);
}

/* Keeps a runner busy for each of `floods` until `patient` has an answer. */
static void flood_until_answered(const int *floods, const char *const *models, size_t count,
                                 int patient, const char *wanted)
{
    enum {
        AHEAD = 6
    };
    for (size_t i = 0; i < count * AHEAD; i++)
        send_samples(floods[i % count], models[i % count], 1);
    for (size_t i = 0; i < count; i++)
        receive_tensors(floods[i]);
    send_samples(patient, wanted, 1);
    for (int round = 0; !is_readable(patient); round++) {
        assert_true(round < 1000000);
        for (size_t i = 0; i < count; i++) {
            send_samples(floods[i], models[i], 1);
            receive_tensors(floods[i]);
        }
    }
    receive_tensors(patient);
}

static void a_flooded_runner_gives_its_memory_to_another_model(void **state)
{
    nnt_test_daemon *daemon = *state;
    add_model(daemon, "a", INPUTS, DENSE);
    add_model(daemon, "b", INPUTS, DENSE);
    nnt_test_daemon_stop(daemon);
    daemon->options = NNT_TEST_ARGV("--memory=20M", "--threads=1");
    nnt_test_daemon_start(daemon);
    NNT_AUTO_CLOSE int flood = wire_open(daemon);
    NNT_AUTO_CLOSE int fd = wire_open(daemon);
    flood_until_answered(&flood, NNT_TEST_ARGV("a"), 1, fd, "b");
    assert_true(wire_status(fd)->reserved_bytes <= 20 << 20);
}

static void floods_of_many_models_leave_room_for_one_more(void **state)
{
    static const char *const models[] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    add_model(*state, "m", INPUTS, DENSE);
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    int floods[NNT_COUNT(models)];
    for (size_t i = 0; i < NNT_COUNT(models); i++) {
        wire_call(fd, REQUEST(MODEL_COPY,
                              PB(ModelCopy, model_copy, .from = "m", .to = (char *)models[i])));
        floods[i] = wire_open(*state);
    }
    flood_until_answered(floods, models, NNT_COUNT(models), fd, "m");
    for (size_t i = 0; i < NNT_COUNT(models); i++)
        close(floods[i]);
    nnt_test_wait_until(wire_status(fd)->runners <= NNT_MAX_WARM_MODELS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(only_a_sealed_memfd_is_taken),
        DAEMON_TEST(descriptors_that_nobody_claims_are_closed),
        DAEMON_TEST(bad_ranges_are_refused_and_the_runner_goes_on),
        DAEMON_TEST(a_sample_may_be_larger_than_a_frame),
        DAEMON_TEST(shared_memory_is_reused_and_kept_from_old_daemons),
        DAEMON_TEST(several_outputs_lie_apart_in_shared_memory),
        DAEMON_TEST(a_call_keeps_its_checkpoint_while_later_ones_get_the_new),
        DAEMON_TEST(huge_requests_do_not_hold_up_a_small_one),
        DAEMON_TEST(a_flooded_runner_gives_its_memory_to_another_model),
        DAEMON_TEST(floods_of_many_models_leave_room_for_one_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The very bytes that each release's client sent get the answers that its daemon gave. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/io.h"
#include "proto/frame.h"
#include "proto/nnt.pb-c.h"
#include "tests/compat/match.h"
#include "tests/compat/message_json.h"
#include "tests/compat/recording.h"

#define KIND(name) NNT__PB__REQUEST__BODY_##name

enum {
    MAX_CONNECTIONS = 256,
    PATIENCE_SECONDS = 120
};

static int connect_to(const nnt_test_daemon *d)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", d->socket);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_true(fd >= 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), 0);
    return fd;
}

/* Gives -1 for a request that came with none. */
static int make_shared_memory(nnt_test_daemon *d, const json_t *exchange)
{
    json_int_t size_bytes = json_integer_value(json_object_get(exchange, "shared_bytes"));
    if (size_bytes == 0)
        return -1;
    size_t used_bytes;
    const void *used = bytes_of(d, json_object_get(exchange, "shared_before"), &used_bytes);
    int fd = memfd_create("recorded", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    assert_int_equal(fallocate(fd, 0, 0, size_bytes), 0);
    assert_int_equal(pwrite(fd, used, used_bytes, 0), used_bytes);
    assert_int_equal(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK), 0);
    return fd;
}

/* It holds float32 values, and the recording leaves out the zeros at its end. */
static void expect_shared_memory(nnt_test_daemon *d, const json_t *exchange, int fd, bool exact)
{
    size_t used_bytes;
    const void *used = bytes_of(d, json_object_get(exchange, "shared_after"), &used_bytes);
    size_t count = used_bytes / sizeof(float) + 1;
    float *recorded = nnt_region_alloc(&d->region, count, sizeof(float));
    float *actual = nnt_region_alloc(&d->region, count, sizeof(float));
    assert_true(recorded && actual);
    memcpy(recorded, used, used_bytes);
    assert_true(pread(fd, actual, count * sizeof(float), 0) >= (ssize_t)used_bytes);
    if (exact)
        assert_memory_equal(actual, recorded, count * sizeof(float));
    for (size_t i = 0; i < count; i++)
        assert_true(is_close_to_recorded(recorded[i], actual[i]));
}

static void send_bytes(int fd, const uint8_t *body, size_t size_bytes, int shared_fd)
{
    uint32_t header = htole32((uint32_t)size_bytes);
    assert_int_equal(nnt_frame_send_some(fd, &header, sizeof header, shared_fd), sizeof header);
    assert_int_equal(nnt_write_all(fd, body, size_bytes), 0);
}

/* Puts the items of `earlier` under `key` before those of `next`. */
static void join_lists(const json_t *earlier, json_t *next, const char *key)
{
    json_t *items = json_object_get(earlier, key);
    if (!items || !next)
        return;
    json_array_extend(items, json_object_get(next, key));
    json_object_set(next, key, items);
}

static void join_samples(const json_t *earlier_outputs, const json_t *next_outputs)
{
    const json_t *tensors = json_object_get(earlier_outputs, "tensors");
    for (size_t i = 0; i < json_array_size(tensors); i++) {
        const json_t *earlier = json_array_get(tensors, i);
        json_t *next = json_array_get(json_object_get(next_outputs, "tensors"), i);
        const json_t *before = json_array_get(json_object_get(earlier, "dims"), 0);
        json_t *samples = json_array_get(json_object_get(next, "dims"), 0);
        json_integer_set(samples, json_integer_value(before) + json_integer_value(samples));
        join_lists(earlier, next, "data");
    }
}

/* Folds a reply into one object for its whole request, since how many replies there are, and which
 * of them has which epoch, sample or byte, may depend on timing. */
static void gather(json_t *answer, const Nnt__Pb__Request *request, const Nnt__Pb__Reply *reply)
{
    NNT_AUTO(json_t) next = message_json(&reply->base);
    join_lists(json_object_get(answer, "run"), json_object_get(next, "run"), "epochs");
    join_samples(json_object_get(answer, "tensors"), json_object_get(next, "tensors"));
    const char *earlier = json_string_value(json_object_get(answer, "data"));
    const char *data = json_string_value(json_object_get(next, "data"));
    if (data && request->body_case == KIND(TRACE)) {
        NNT_AUTO_MESSAGE Nnt__Pb__TracePiece *piece =
            nnt__pb__trace_piece__unpack(NULL, reply->data.len, reply->data.data);
        assert_non_null(piece);
        json_object_del(next, "data");
        json_object_set_new(next, "ops", json_pack("[o]", message_json(&piece->base)));
    } else if (data && earlier) {
        json_object_set_new(next, "data", json_sprintf("%s%s", earlier, data));
    }
    json_object_del(next, "more");
    json_object_update(answer, next);
}

static json_t *recorded_answer(nnt_test_daemon *d, const Nnt__Pb__Request *request,
                               const json_t *replies)
{
    json_t *answer = json_object();
    for (size_t i = 0; i < json_array_size(replies); i++) {
        size_t size_bytes;
        const uint8_t *body = bytes_of(d, json_array_get(replies, i), &size_bytes);
        NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = nnt__pb__reply__unpack(NULL, size_bytes, body);
        assert_non_null(reply);
        gather(answer, request, reply);
    }
    return answer;
}

static json_t *receive_answer(int fd, const Nnt__Pb__Request *request)
{
    json_t *answer = json_object();
    for (;;) {
        NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
        nnt_error err;
        assert_ok(nnt_frame_receive(fd, &nnt__pb__reply__descriptor, (void *)&reply, &err), err);
        /* A trainer's opening has its last reply only when it closes. */
        if (reply->id != request->id)
            continue;
        gather(answer, request, reply);
        if (!reply->more || request->body_case == KIND(TRAINER_OPEN))
            return answer;
    }
}

static void repeat_exchange(nnt_test_daemon *d, int fd, const json_t *exchange)
{
    size_t size_bytes;
    const uint8_t *body = bytes_of(d, json_object_get(exchange, "request"), &size_bytes);
    NNT_AUTO_MESSAGE Nnt__Pb__Request *request = nnt__pb__request__unpack(NULL, size_bytes, body);
    assert_non_null(request);

    NNT_AUTO_CLOSE int shared_fd = make_shared_memory(d, exchange);
    send_bytes(fd, body, size_bytes, shared_fd);
    NNT_AUTO(json_t) actual = receive_answer(fd, request);
    NNT_AUTO(json_t) recorded = recorded_answer(d, request, json_object_get(exchange, "replies"));

    bool live =
        json_is_true(json_object_get(exchange, "live")) || request->body_case == KIND(TRAIN);
    nnt_error err;
    if (match_recorded(recorded, actual, live, &err) < 0) {
        NNT_AUTO(json_t) asked = message_json(&request->base);
        NNT_AUTO_FREE char *text = json_dumps(asked, 0);
        fail_msg("%s, in the answer to %.200s", err.message, text);
    }
    /* A recording reads variables only from the checkpoints that its state folder holds. */
    if (shared_fd >= 0)
        expect_shared_memory(d, exchange, shared_fd, request->body_case == KIND(VARIABLE_READ));
}

static size_t connection_of(const json_t *exchange)
{
    size_t number = (size_t)json_integer_value(json_object_get(exchange, "connection"));
    assert_true(number < MAX_CONNECTIONS);
    return number;
}

static void repeat_conversation(nnt_test_daemon *d, const char *release)
{
    NNT_AUTO(json_t) exchanges = start_on_recording(d, release, "conversation.json");
    size_t last_exchange[MAX_CONNECTIONS] = {0};
    for (size_t i = 0; i < json_array_size(exchanges); i++)
        last_exchange[connection_of(json_array_get(exchanges, i))] = i;

    int sockets[MAX_CONNECTIONS] = {0};
    for (size_t i = 0; i < json_array_size(exchanges); i++) {
        const json_t *exchange = json_array_get(exchanges, i);
        size_t number = connection_of(exchange);
        if (!sockets[number])
            sockets[number] = connect_to(d);
        repeat_exchange(d, sockets[number], exchange);
        if (i == last_exchange[number])
            close(sockets[number]);
    }
}

TEST(each_recorded_request_gets_at_least_its_recorded_answer)
{
    for_each_release(repeat_conversation);
}

/* The answer to an inference of three samples, of which the first reply has `first_samples`. */
static json_t *answer_in_parts(size_t first_samples)
{
    enum {
        SAMPLES = 3,
        WIDTH = 2
    };
    float values[SAMPLES][WIDTH] = {{1, 2}, {3, 4}, {5, 6}};
    const Nnt__Pb__Request request = {.body_case = KIND(INFER)};
    json_t *answer = json_object();
    for (size_t done = 0, count = first_samples; count > 0; done += count, count = SAMPLES - done) {
        Nnt__Pb__Tensor tensor = NNT__PB__TENSOR__INIT;
        tensor.dims = (uint64_t[]){count, WIDTH};
        tensor.n_dims = 2;
        tensor.data = (ProtobufCBinaryData){count * sizeof values[0], (uint8_t *)values[done]};
        tensor.has_data = true;
        Nnt__Pb__Tensors outputs = NNT__PB__TENSORS__INIT;
        outputs.tensors = (Nnt__Pb__Tensor *[]){&tensor};
        outputs.n_tensors = 1;
        Nnt__Pb__Reply reply = NNT__PB__REPLY__INIT;
        reply.body_case = NNT__PB__REPLY__BODY_TENSORS;
        reply.tensors = &outputs;
        gather(answer, &request, &reply);
    }
    return answer;
}

TEST(an_inference_is_compared_whole_wherever_the_clock_split_it)
{
    NNT_AUTO(json_t) whole = answer_in_parts(3);
    for (size_t first_samples = 1; first_samples < 3; first_samples++) {
        NNT_AUTO(json_t) joined = answer_in_parts(first_samples);
        assert_true(json_equal(joined, whole));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_inference_is_compared_whole_wherever_the_clock_split_it),
        cmocka_unit_test(each_recorded_request_gets_at_least_its_recorded_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

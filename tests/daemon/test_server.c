/* A real nntd and clients that misbehave. */
#include <dirent.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "daemon/bounds.h"
#include "tests/daemon/wire.h"

enum {
    SAMPLE_BYTES = 1024
};

static uint64_t open_dataset(int fd, const char *name, Nnt__Pb__DatasetOpen__Mode mode)
{
    Nnt__Pb__Field *field = PB(Field, field, .name = "x", .has_dtype = true, .dtype = NNT_FLOAT32,
                               .n_dims = 1, .dims = (uint64_t[]){SAMPLE_BYTES / sizeof(float)});
    Nnt__Pb__DatasetOpen *open =
        PB(DatasetOpen, dataset_open, .name = (char *)name, .has_mode = true, .mode = mode,
           .n_fields = 1, .fields = &field);
    return wire_call(fd, REQUEST(DATASET_OPEN, open))->upload->id;
}

/* Sends bytes of one value, without waiting for the reply. */
static void send_bytes(int fd, uint64_t upload, int value, size_t size_bytes)
{
    static uint8_t bytes[NNT_CHUNK_BYTES];
    memset(bytes, value, size_bytes);
    wire_send(fd, REQUEST(UPLOAD_WRITE,
                          PB(UploadWrite, upload_write, .has_upload = true, .upload = upload,
                             .has_data = true, .data = {size_bytes, bytes})));
}

static void expect_acknowledged(int fd)
{
    assert_int_equal(wire_receive(fd)->body_case, NNT__PB__REPLY__BODY__NOT_SET);
}

static size_t count_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    assert_non_null(listing);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count;
}

static size_t count_descriptors(const nnt_test_daemon *daemon)
{
    char folder[64];
    snprintf(folder, sizeof folder, "/proc/%d/fd", daemon->pid);
    return count_entries(folder);
}

static void a_bad_frame_ends_only_its_connection(void **state)
{
    static const struct {
        const char *bytes;
        size_t size_bytes;
        int code;
        const char *cause;
    } frames[] = {
        {"\xff\xff\xff\xff", 4, EMSGSIZE, "over the limit"},
        {"\x03\0\0\0\xff\xff\xff", 7, EBADMSG, "malformed frame"},
        {"\0\0\0\0", 4, EPROTO, "needs an id"},
        {"\x09\0\0\0\x08", 5, ECONNRESET, "middle of a frame"},
        {"\x09\0", 2, ECONNRESET, "middle of a frame"},
    };
    NNT_AUTO_CLOSE int bystander = wire_open(*state);
    for (size_t i = 0; i < NNT_COUNT(frames); i++) {
        int fd = wire_open(*state);
        assert_int_equal(nnt_send_all(fd, frames[i].bytes, frames[i].size_bytes), 0);
        shutdown(fd, SHUT_WR);
        wire_expect_error(fd, frames[i].code, frames[i].cause);
        wire_expect_closed(fd);
    }
    nnt_test_wait_until(wire_status(bystander)->connections == 1);
}

static void hello_must_come_first(void **state)
{
    const nnt_test_daemon *daemon = *state;
    NNT_AUTO_CLOSE int fd = wire_try_connect(daemon->socket);
    wire_expect_refusal(fd, REQUEST(MODEL_LIST, EMPTY), EPROTO, "must be hello, not model_list");
    wire_expect_refusal(fd, REQUEST(HELLO, PB(Hello, hello, )), EPROTO, "names no protocol");
    Nnt__Pb__Hello *newer = PB(Hello, hello, .has_protocol = true, .protocol = 99);
    assert_int_equal(wire_call(fd, REQUEST(HELLO, newer))->hello->protocol, NNT_PROTOCOL_VERSION);
    assert_int_equal(wire_status(fd)->pid, daemon->pid);
}

static void a_request_from_a_later_version_is_refused(void **state)
{
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    /* Id 1, and an empty message in field 2047. */
    assert_int_equal(nnt_send_all(fd, "\x05\0\0\0\x08\x01\xfa\x7f\0", 9), 0);
    wire_expect_error(fd, EOPNOTSUPP, "unknown request");
    assert_int_equal(wire_status(fd)->connections, 1);
}

static void expect_all_replies(int fd, Nnt__Pb__Request *request)
{
    const Nnt__Pb__Reply *reply = wire_call(fd, request);
    while (reply->more)
        reply = wire_receive(fd);
    assert_int_not_equal(reply->body_case, NNT__PB__REPLY__BODY_ERROR);
}

static void every_request_is_known_and_says_what_it_lacks(void **state)
{
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    const ProtobufCMessageDescriptor *schema = &nnt__pb__request__descriptor;
    for (unsigned i = 0; i < schema->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &schema->fields[i];
        const ProtobufCMessageDescriptor *type = field->descriptor;
        if (!type || type == &nnt__pb__hello__descriptor)
            continue;
        NNT_AUTO_FREE void *body = malloc(type->sizeof_message);
        protobuf_c_message_init(type, body);
        Nnt__Pb__Request *request = REQUEST(HELLO, body);
        request->body_case = field->id;
        if (type->n_fields == 0 || type == &nnt__pb__run_list__descriptor ||
            type == &nnt__pb__tune_run__descriptor)
            expect_all_replies(fd, request);
        else
            wire_expect_refusal(fd, request, EINVAL, "the request names no");
    }
}

static void bad_names_and_missing_things_are_named(void **state)
{
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    char long_name[300] = "";
    memset(long_name, 'x', sizeof long_name - 1);
    Nnt__Pb__Infer *infer = PB(Infer, infer, .model = long_name);
    wire_expect_refusal(fd, REQUEST(INFER, infer), EINVAL, "255");
    wire_expect_refusal(fd, REQUEST(MODEL_SHOW, NAME("a\nb")), EINVAL, "control");
    infer->model = "absent";
    wire_expect_refusal(fd, REQUEST(INFER, infer), ENOENT, "absent");
    Nnt__Pb__Export *export = PB(Export, export, .model = "absent", .format = "bin");
    wire_expect_refusal(fd, REQUEST(EXPORT_MODEL, export), ENOENT, "absent");
    wire_expect_refusal(fd, REQUEST(RUN_WATCH, ID(77)), ENOENT, "77");
    wire_expect_refusal(fd, REQUEST(RUN_CANCEL, ID(UINT64_MAX)), ENOENT, "run");
    wire_expect_refusal(fd, REQUEST(CHECKPOINT_SAVE, ID(77)), ENOENT, "77");
    assert_int_equal(wire_status(fd)->runners, 0);
}

static void a_client_that_vanishes_leaves_nothing_behind(void **state)
{
    nnt_test_daemon *daemon = *state;
    NNT_AUTO_CLOSE int observer = wire_open(daemon);
    size_t descriptors = count_descriptors(daemon);

    int fd = wire_open(daemon);
    uint64_t temporary = open_dataset(fd, "for one run", NNT__PB__DATASET_OPEN__MODE__TEMPORARY);
    send_bytes(fd, temporary, 0, SAMPLE_BYTES);
    expect_acknowledged(fd);
    char name[64];
    snprintf(name, sizeof name, "%s",
             wire_call(fd, REQUEST(DATASET_COMMIT, ID(temporary)))->dataset->name);
    assert_int_equal(wire_call(fd, REQUEST(DATASET_SHOW, NAME(name)))->dataset->samples, 1);
    wire_expect_refusal(observer, REQUEST(DATASET_SHOW, NAME(name)), ENOENT, name);

    uint64_t file = wire_call(fd, REQUEST(UPLOAD_OPEN, EMPTY))->upload->id;
    uint64_t dataset = open_dataset(fd, "half", NNT__PB__DATASET_OPEN__MODE__CREATE);
    wire_expect_refusal(observer, REQUEST(DATASET_COMMIT, ID(dataset)), ENOENT, "no upload");
    send_bytes(fd, file, 0, NNT_CHUNK_BYTES);
    send_bytes(fd, dataset, 0, NNT_CHUNK_BYTES - 1);
    close(fd);

    nnt_test_wait_until(wire_status(observer)->connections == 1);
    assert_int_equal(wire_status(observer)->datasets, 0);
    assert_int_equal(wire_status(observer)->stored_bytes, 0);
    assert_int_equal(count_descriptors(daemon), descriptors);
    const char *log = nnt_test_read(daemon, daemon->log, NULL);
    assert_contains(log, "left in the middle of an upload");
}

static void an_upload_that_failed_cannot_be_committed(void **state)
{
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    uint64_t upload = open_dataset(fd, "d", NNT__PB__DATASET_OPEN__MODE__CREATE);
    send_bytes(fd, upload, 0xff, SAMPLE_BYTES); /* Not numbers. */
    send_bytes(fd, upload, 0, SAMPLE_BYTES);
    wire_send(fd, REQUEST(DATASET_COMMIT, ID(upload)));
    for (int i = 0; i < 3; i++)
        wire_expect_error(fd, EINVAL, "\"x\"");
    assert_int_equal(wire_status(fd)->datasets, 0);
}

static void uploads_are_limited(void **state)
{
    NNT_AUTO_CLOSE int fd = wire_open(*state);
    uint64_t upload = 0;
    for (int i = 0; i < NNT_MAX_UPLOADS; i++)
        upload = wire_call(fd, REQUEST(UPLOAD_OPEN, EMPTY))->upload->id;
    wire_expect_refusal(fd, REQUEST(UPLOAD_OPEN, EMPTY), EBUSY, "16 uploads");
    wire_call(fd, REQUEST(UPLOAD_ABORT, ID(upload)));
    assert_true(wire_call(fd, REQUEST(UPLOAD_OPEN, EMPTY))->upload->id > upload);
}

static void a_large_upload_leaves_the_daemon_small(void **state)
{
    enum {
        CHUNKS = 160
    };
    const nnt_test_daemon *daemon = *state;
    NNT_AUTO_CLOSE int fd = wire_open(daemon);
    uint64_t upload = open_dataset(fd, "d", NNT__PB__DATASET_OPEN__MODE__CREATE);
    for (int i = 0; i < CHUNKS; i++)
        send_bytes(fd, upload, 1, NNT_CHUNK_BYTES);
    for (int i = 0; i < CHUNKS; i++)
        expect_acknowledged(fd);
    assert_int_equal(wire_call(fd, REQUEST(DATASET_COMMIT, ID(upload)))->dataset->samples,
                     CHUNKS * NNT_CHUNK_BYTES / SAMPLE_BYTES);
    assert_memory_under(daemon->pid, "VmHWM", 24);
    assert_memory_under(daemon->pid, "VmRSS", 12);
}

static void a_client_that_never_reads_is_no_longer_read(void **state)
{
    enum {
        FAR_TOO_MANY = 200000
    };
    static const char status_request[] = "\x04\0\0\0\x08\x01\x1a"; /* With its NUL. */
    const nnt_test_daemon *daemon = *state;
    NNT_AUTO_CLOSE int other = wire_open(daemon);
    NNT_AUTO_CLOSE int fd = wire_open(daemon);
    struct timeval patience = {.tv_usec = 300000};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    size_t sent = 0;
    while (sent < FAR_TOO_MANY && send(fd, status_request, sizeof status_request, 0) > 0)
        sent++;
    assert_true(sent < FAR_TOO_MANY);
    assert_int_equal(wire_status(other)->connections, 2);
    assert_memory_under(daemon->pid, "VmHWM", 12);

    while (sent--)
        assert_int_equal(wire_receive(fd)->body_case, NNT__PB__REPLY__BODY_STATUS);
}

static void many_clients_are_served_up_to_the_limit(void **state)
{
    const nnt_test_daemon *daemon = *state;
    int fds[NNT_MAX_CONNECTIONS];
    fds[0] = wire_open(daemon);
    nnt_test_wait_until(wire_status(fds[0])->connections == 1);
    for (size_t i = 1; i < NNT_COUNT(fds); i++)
        fds[i] = wire_open(daemon);
    int surplus = wire_try_connect(daemon->socket);
    wire_expect_error(surplus, EBUSY, "512 connections");
    wire_expect_closed(surplus);

    for (size_t i = 0; i < NNT_COUNT(fds); i++)
        wire_send(fds[i], REQUEST(MODEL_LIST, EMPTY));
    for (size_t i = 0; i < NNT_COUNT(fds); i++) {
        assert_int_equal(wire_receive(fds[i])->body_case, NNT__PB__REPLY__BODY_MODELS);
        close(fds[i]);
    }
}

static void clients_wait_while_descriptors_have_run_out(void **state)
{
    nnt_test_daemon *daemon = *state;
    struct rlimit limit = {.rlim_cur = 40, .rlim_max = 40};
    assert_int_equal(prlimit(daemon->pid, RLIMIT_NOFILE, &limit, NULL), 0);
    NNT_AUTO_CLOSE int first = wire_open(daemon);
    int fds[40];
    for (size_t i = 0; i < NNT_COUNT(fds); i++)
        fds[i] = wire_try_connect(daemon->socket);
    nnt_test_wait_until(strstr(nnt_test_read(daemon, daemon->log, NULL), "clients must wait"));
    wire_expect_refusal(first, REQUEST(UPLOAD_OPEN, EMPTY), EMFILE, "open files");

    for (size_t i = 0; i + 1 < NNT_COUNT(fds); i++)
        close(fds[i]);
    NNT_AUTO_CLOSE int last = fds[NNT_COUNT(fds) - 1];
    wire_call(last, REQUEST(HELLO, PB(Hello, hello, .has_protocol = true, .protocol = 1)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_bad_frame_ends_only_its_connection),
        DAEMON_TEST(hello_must_come_first),
        DAEMON_TEST(a_request_from_a_later_version_is_refused),
        DAEMON_TEST(every_request_is_known_and_says_what_it_lacks),
        DAEMON_TEST(bad_names_and_missing_things_are_named),
        DAEMON_TEST(a_client_that_vanishes_leaves_nothing_behind),
        DAEMON_TEST(an_upload_that_failed_cannot_be_committed),
        DAEMON_TEST(uploads_are_limited),
        DAEMON_TEST(a_large_upload_leaves_the_daemon_small),
        DAEMON_TEST(a_client_that_never_reads_is_no_longer_read),
        DAEMON_TEST(many_clients_are_served_up_to_the_limit),
        DAEMON_TEST(clients_wait_while_descriptors_have_run_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* All that a client sends on one connection, to a daemon that holds the model "m" and the dataset
 * "d" of corpus/requests/setup. The daemon is reset after an input that may have changed what it
 * stores, so that a finding needs no earlier input. */
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "proto/frame.h"
#include "proto/nnt.pb-c.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/hosted_daemon.h"

enum {
    /* A request may rightly take for ever, so the next is sent after this long. */
    PATIENCE_MS = 500,
    FOR_EVER = -1,
    SETUP_MAX_BYTES = 4096,
};

typedef struct {
    int fd;
    int patience_ms;
    bool refused;     /* Some request was. */
    bool left_traces; /* Some request may have. */
} conversation;

static bool leaves_no_trace(const Nnt__Pb__Request *request)
{
    switch (request->body_case) {
    case NNT__PB__REQUEST__BODY_HELLO:
    case NNT__PB__REQUEST__BODY_STATUS:
    case NNT__PB__REQUEST__BODY_MODEL_LIST:
    case NNT__PB__REQUEST__BODY_MODEL_SHOW:
    case NNT__PB__REQUEST__BODY_MODEL_GRAPH:
    case NNT__PB__REQUEST__BODY_EXPORT_MODEL:
    case NNT__PB__REQUEST__BODY_LAYER_TYPE_LIST:
    case NNT__PB__REQUEST__BODY_PUBLISHED_LIST:
    case NNT__PB__REQUEST__BODY_DATASET_LIST:
    case NNT__PB__REQUEST__BODY_DATASET_SHOW:
    case NNT__PB__REQUEST__BODY_DATASET_CLASSES:
    case NNT__PB__REQUEST__BODY_EVAL:
    case NNT__PB__REQUEST__BODY_INFER:
    case NNT__PB__REQUEST__BODY_PLAN:
    case NNT__PB__REQUEST__BODY_TRACE:
    case NNT__PB__REQUEST__BODY_RUN_LIST:
    case NNT__PB__REQUEST__BODY_CHECKPOINT_LIST:
    case NNT__PB__REQUEST__BODY_TUNE_LIST:
    case NNT__PB__REQUEST__BODY_VARIABLE_LIST:
        return true;
    default:
        return false;
    }
}

static void judge_refusal(const Nnt__Pb__Error *error, nnt_error *err)
{
    if (!error->message || !*error->message)
        fuzz_fail("a request was refused with no message");
    if (error->code == EIO && strstr(error->message, "the runner "))
        fuzz_fail("%s", error->message);
    nnt_error_set(err, -EINVAL, "%s", error->message);
}

/* Reads up to the first reply to the request. `*refused` says whether that is a refusal. */
static int await_reply(conversation *talk, uint64_t id, bool *refused, nnt_error *err)
{
    while (poll(&(struct pollfd){.fd = talk->fd, .events = POLLIN}, 1, talk->patience_ms) != 0) {
        NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
        NNT_TRY(nnt_frame_receive(talk->fd, &nnt__pb__reply__descriptor, &reply, err));
        bool is_error = reply->body_case == NNT__PB__REPLY__BODY_ERROR;
        if (is_error) {
            judge_refusal(reply->error, err);
            talk->refused = true;
        }
        if (reply->id == id || reply->id == 0) {
            *refused = is_error;
            break;
        }
    }
    return 0;
}

static int send_frame(conversation *talk, const uint8_t *frame, size_t body_bytes, nnt_error *err)
{
    NNT_AUTO_MESSAGE Nnt__Pb__Request *request = NULL;
    nnt_message_unpack(&nnt__pb__request__descriptor, frame + NNT_FRAME_HEADER_BYTES, body_bytes,
                       &request, NULL);
    if (nnt_send_all(talk->fd, frame, NNT_FRAME_HEADER_BYTES + body_bytes) < 0)
        return nnt_fail_errno(err, "cannot send a request");
    bool refused = false;
    int rc = await_reply(talk, request ? request->id : 0, &refused, err);
    if (request && !refused && !leaves_no_trace(request))
        talk->left_traces = true;
    return rc;
}

static int converse(conversation *talk, const uint8_t *data, size_t size_bytes, nnt_error *err)
{
    size_t body_bytes;
    while (size_bytes >= NNT_FRAME_HEADER_BYTES && nnt_frame_length(data, &body_bytes, NULL) == 0 &&
           body_bytes <= size_bytes - NNT_FRAME_HEADER_BYTES) {
        NNT_TRY(send_frame(talk, data, body_bytes, err));
        data += NNT_FRAME_HEADER_BYTES + body_bytes;
        size_bytes -= NNT_FRAME_HEADER_BYTES + body_bytes;
    }
    if (nnt_send_all(talk->fd, data, size_bytes) < 0)
        return nnt_fail_errno(err, "cannot send what is no whole frame");
    return talk->refused ? -EINVAL : 0;
}

/* The answer also shows that the daemon's loop runs, and so is ready to be stopped. */
static void expect_service(void)
{
    NNT_AUTO_CLOSE int fd = hosted_daemon_connect();
    Nnt__Pb__Hello hello = NNT__PB__HELLO__INIT;
    NNT_PB_SET(&hello, protocol, NNT_PROTOCOL_VERSION);
    Nnt__Pb__Request request = NNT__PB__REQUEST__INIT;
    NNT_PB_SET(&request, id, 1);
    request.body_case = NNT__PB__REQUEST__BODY_HELLO;
    request.hello = &hello;
    NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
    if (nnt_frame_send(fd, &request.base, NULL) < 0 ||
        nnt_frame_receive(fd, &nnt__pb__reply__descriptor, &reply, NULL) < 0 ||
        reply->body_case != NNT__PB__REPLY__BODY_HELLO)
        fuzz_fail("the daemon no longer greets a new client");
}

static void store_model_and_dataset(void)
{
    uint8_t setup[SETUP_MAX_BYTES];
    NNT_AUTO_CLOSE int file = open(NNT_FUZZ_CORPUS "/requests/setup", O_RDONLY | O_CLOEXEC);
    ssize_t size_bytes = file < 0 ? -1 : read(file, setup, sizeof setup);
    if (size_bytes <= 0)
        fuzz_fail("cannot read " NNT_FUZZ_CORPUS "/requests/setup");
    NNT_AUTO_CLOSE int fd = hosted_daemon_connect();
    conversation talk = {.fd = fd, .patience_ms = FOR_EVER};
    nnt_error err;
    if (converse(&talk, setup, (size_t)size_bytes, &err) < 0)
        fuzz_fail("cannot set the daemon up: %s", err.message);
    hosted_daemon_keep_state();
}

static int serve(const uint8_t *data, size_t size_bytes, nnt_error *err)
{
    static bool is_set_up;
    if (!is_set_up)
        store_model_and_dataset();
    is_set_up = true;

    NNT_AUTO_CLOSE int fd = hosted_daemon_connect();
    conversation talk = {.fd = fd, .patience_ms = PATIENCE_MS};
    int rc = converse(&talk, data, size_bytes, err);
    expect_service();
    if (talk.left_traces)
        hosted_daemon_reset();
    return rc;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    return fuzz_try(serve, data, size_bytes);
}

/* All that a client sends on one connection. Each input gets a new daemon on a thread of this
 * process, with an empty store and real runners, so that a finding needs no earlier input. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "base/paths.h"
#include "daemon/runner/runner.h"
#include "daemon/service.h"
#include "proto/frame.h"
#include "proto/nnt.pb-c.h"
#include "tests/fuzz/fuzz.h"

enum {
    /* A request may rightly take for ever, so the next is sent after this long. */
    PATIENCE_MS = 2000,
    CONNECT_PAUSE_US = 200,
};

/* The daemon starts its own program as a runner, and main() here is not ours. */
__attribute__((constructor)) static void become_runner(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], NNT_RUNNER_ARGUMENT) == 0)
        _exit(nnt_runner_main());
}

static void *run_daemon(void *config)
{
    nnt_error err;
    if (nnt_service_run(config, &err) < 0)
        fuzz_fail("the daemon failed: %s", err.message);
    return NULL;
}

static int connect_when_listening(const char *path)
{
    struct sockaddr_un address;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || nnt_socket_address(path, &address, NULL) < 0)
        fuzz_fail("cannot make a socket for %s", path);
    while (connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        usleep(CONNECT_PAUSE_US);
    return fd;
}

/* Reads up to the first reply to the request. Counts it if it is a refusal. */
static int await_reply(int fd, uint64_t id, size_t *n_refused, nnt_error *err)
{
    while (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PATIENCE_MS) > 0) {
        NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
        NNT_TRY(nnt_frame_receive(fd, &nnt__pb__reply__descriptor, &reply, err));
        if (reply->body_case == NNT__PB__REPLY__BODY_ERROR) {
            const char *message = reply->error->message;
            if (!message || !*message)
                fuzz_fail("a request was refused with no message");
            if (reply->error->code == EIO && strstr(message, "the runner "))
                fuzz_fail("%s", message);
            nnt_error_set(err, -EINVAL, "%s", message);
            ++*n_refused;
        }
        if (reply->id == id)
            break;
    }
    return 0;
}

static uint64_t id_of(const uint8_t *body, size_t body_bytes)
{
    NNT_AUTO_MESSAGE Nnt__Pb__Request *request = NULL;
    int rc = nnt_message_unpack(&nnt__pb__request__descriptor, body, body_bytes, &request, NULL);
    return rc < 0 ? 0 : request->id;
}

static int converse(int fd, const uint8_t *data, size_t size_bytes, nnt_error *err)
{
    size_t n_refused = 0;
    size_t body_bytes;
    while (size_bytes >= NNT_FRAME_HEADER_BYTES && nnt_frame_length(data, &body_bytes, NULL) == 0 &&
           body_bytes <= size_bytes - NNT_FRAME_HEADER_BYTES) {
        size_t frame_bytes = NNT_FRAME_HEADER_BYTES + body_bytes;
        if (nnt_send_all(fd, data, frame_bytes) < 0)
            return nnt_fail_errno(err, "cannot send a request");
        NNT_TRY(await_reply(fd, id_of(data + NNT_FRAME_HEADER_BYTES, body_bytes), &n_refused, err));
        data += frame_bytes;
        size_bytes -= frame_bytes;
    }
    if (nnt_send_all(fd, data, size_bytes) < 0)
        return nnt_fail_errno(err, "cannot send what is no whole frame");
    return n_refused ? -EINVAL : 0;
}

/* The answer also shows that the daemon's loop runs, and so is ready for the signal. */
static void expect_service(const char *path)
{
    NNT_AUTO_CLOSE int fd = connect_when_listening(path);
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

static int serve(const uint8_t *data, size_t size_bytes, nnt_error *err)
{
    NNT_AUTO_FREE char *socket_path = fuzz_path("socket");
    NNT_AUTO_FREE char *state_dir = fuzz_path("state");
    NNT_AUTO_FREE char *no_sensors = fuzz_path("sensors");
    nnt_config config = {
        .socket = socket_path,
        .socket_mode = 0600,
        .state_dir = state_dir,
        .threads = 1,
        .memory_bytes = 256 << 20,
        .user_disk_bytes = 16 << 20,
        .sysfs_dir = no_sensors,
        .proc_dir = no_sensors,
        .max_cpu_load = 100,
        .poll_ms = 10,
    };
    /* This daemon is nobody's service, even if the tests are. */
    unsetenv("NOTIFY_SOCKET");
    signal(SIGPIPE, SIG_IGN);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_daemon, &config) != 0)
        fuzz_fail("cannot start the daemon's thread");

    NNT_AUTO_CLOSE int fd = connect_when_listening(socket_path);
    int rc = converse(fd, data, size_bytes, err);
    expect_service(socket_path);
    raise(SIGTERM);
    pthread_join(thread, NULL);
    fuzz_remove(state_dir);
    return rc;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    return fuzz_try(serve, data, size_bytes);
}

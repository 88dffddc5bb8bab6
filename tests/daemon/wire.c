/* Blocking frames on a socket, with assertions. */
#include "tests/daemon/wire.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/paths.h"

int wire_try_connect(const char *path)
{
    struct sockaddr_un address;
    nnt_error err;
    assert_ok(nnt_socket_address(path, &address, &err), err);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_true(fd >= 0);
    /* A reply that never comes must fail the test, not hang it. */
    struct timeval patience = {.tv_sec = 60};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}

int wire_open(const nnt_test_daemon *daemon)
{
    int fd = wire_try_connect(daemon->socket);
    assert_true(fd >= 0);
    wire_call(fd, REQUEST(HELLO, PB(Hello, hello, .has_protocol = true, .protocol = 1)));
    return fd;
}

void wire_send(int fd, Nnt__Pb__Request *request)
{
    static uint64_t last_id;
    NNT_PB_SET(request, id, ++last_id);
    nnt_error err;
    assert_ok(nnt_frame_send(fd, &request->base, &err), err);
}

const Nnt__Pb__Reply *wire_receive(int fd)
{
    static Nnt__Pb__Reply *reply;
    nnt_message_free(NNT_MOVE(reply));
    nnt_error err;
    assert_ok(nnt_frame_receive(fd, &nnt__pb__reply__descriptor, &reply, &err), err);
    assert_non_null(reply);
    return reply;
}

const Nnt__Pb__Reply *wire_call(int fd, Nnt__Pb__Request *request)
{
    wire_send(fd, request);
    const Nnt__Pb__Reply *reply = wire_receive(fd);
    if (reply->body_case == NNT__PB__REPLY__BODY_ERROR)
        fail_msg("the request failed: %s", reply->error->message);
    assert_int_equal(reply->id, request->id);
    return reply;
}

void wire_expect_error(int fd, int code, const char *part)
{
    const Nnt__Pb__Reply *reply = wire_receive(fd);
    assert_int_equal(reply->body_case, NNT__PB__REPLY__BODY_ERROR);
    assert_contains(reply->error->message, part);
    assert_int_equal(reply->error->code, code);
}

void wire_expect_refusal(int fd, Nnt__Pb__Request *request, int code, const char *part)
{
    wire_send(fd, request);
    wire_expect_error(fd, code, part);
}

void wire_expect_closed(int fd)
{
    char byte;
    ssize_t count = read(fd, &byte, 1);
    assert_true(count == 0 || (count < 0 && errno == ECONNRESET));
    close(fd);
}

const Nnt__Pb__Status *wire_status(int fd)
{
    return wire_call(fd, REQUEST(STATUS, EMPTY))->status;
}

uint64_t process_figure(pid_t pid, const char *key)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    FILE *file = fopen(line, "re");
    assert_non_null(file);
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    assert_true(found);
    return strtoull(line + strlen(key) + 1, NULL, 10);
}

void assert_memory_under(pid_t pid, const char *key, uint64_t limit_mib)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    limit_mib = UINT32_MAX;
#endif
    assert_in_range(process_figure(pid, key), 1, limit_mib * 1024);
}

/* A client that speaks the protocol directly, so that it can also speak it badly. Every function
 * fails the running test if it cannot do its job. */
#pragma once

#include <stdbool.h>

#include "proto/frame.h"
#include "proto/nnt.pb-c.h"
#include "tests/support/daemon.h"
#include "tests/support/test.h"

/* A test whose `state` is a started daemon of its own. */
#define DAEMON_TEST(name)                                                                          \
    cmocka_unit_test_setup_teardown(name, nnt_test_daemon_setup, nnt_test_daemon_teardown)

/* A message with some fields set, as in `PB(Name, name, .name = "m")`. */
#define PB(Type, type, ...)                                                                        \
    (&(Nnt__Pb__##Type){.base = PROTOBUF_C_MESSAGE_INIT(&nnt__pb__##type##__descriptor),           \
                        __VA_ARGS__})
#define EMPTY PB(Empty, empty, )
#define NAME(text) PB(Name, name, .name = (char *)(text))
#define ID(number) PB(Id, id, .has_id = true, .id = (number))

/* As in `REQUEST(MODEL_SHOW, NAME("m"))`. All bodies share one member of the union. */
#define REQUEST(KIND, body)                                                                        \
    PB(Request, request, .body_case = NNT__PB__REQUEST__BODY_##KIND, .hello = (void *)(body))

/* Connects, or gives -1 if nothing listens there. */
int wire_try_connect(const char *path);

/* Connects and says hello. */
int wire_open(const nnt_test_daemon *daemon);

/* Gives the request the next id, and sends it. */
void wire_send(int fd, Nnt__Pb__Request *request);

/* A reply lasts until the next one is received. */
const Nnt__Pb__Reply *wire_receive(int fd);

/* Sends a request, and gives its first reply, which must be no error. */
const Nnt__Pb__Reply *wire_call(int fd, Nnt__Pb__Request *request);

void wire_expect_error(int fd, int code, const char *part);
void wire_expect_refusal(int fd, Nnt__Pb__Request *request, int code, const char *part);
void wire_expect_closed(int fd);

const Nnt__Pb__Status *wire_status(int fd);

/* A figure of /proc/PID/status, such as "VmRSS". */
uint64_t process_figure(pid_t pid, const char *key);

/* Sanitizers swell a process, so its size then says nothing and is not checked. */
void assert_memory_under(pid_t pid, const char *key, uint64_t limit_mib);

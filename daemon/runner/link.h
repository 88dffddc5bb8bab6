/* A runner's end of the channel to the daemon. Control messages may arrive between any others, so
 * they are taken out here and remembered as flags. */
#pragma once

#include <stdbool.h>

#include "proto/frame.h"
#include "proto/runner.pb-c.h"

typedef struct {
    int fd;
    bool save_requested;
    bool stop_requested;
    bool commit_pending; /* A commit was sent and is not yet durable. */
} nnt_runner_link;

/* Sends a message whose body is the one `field`; CASE is that name in capitals. */
#define NNT_RUNNER_SEND(link, CASE, field, value, err)                                             \
    nnt_frame_send(                                                                                \
        (link)->fd,                                                                                \
        &(Nnt__Pb__FromRunner){PROTOBUF_C_MESSAGE_INIT(&nnt__pb__from_runner__descriptor),         \
                               .body_case = NNT__PB__FROM_RUNNER__BODY_##CASE, .field = (value)}   \
             .base,                                                                                \
        (err))

int nnt_runner_send_ready(nnt_runner_link *link, nnt_error *err);

/* Waits for the next message that is not a control, which must be of this kind. */
int nnt_runner_receive(nnt_runner_link *link, Nnt__Pb__ToRunner__BodyCase kind,
                       Nnt__Pb__ToRunner **out, nnt_error *err);

/* The same, and gives the shared memory that came with it (runner/shared_memory.h), or -1. Close
 * that after answering, so that it does not outlive the client's need. */
int nnt_runner_receive_shared(nnt_runner_link *link, Nnt__Pb__ToRunner__BodyCase kind,
                              Nnt__Pb__ToRunner **out, int *shared_fd, nnt_error *err);

/* Takes in the controls that have arrived, without waiting. */
int nnt_runner_poll(nnt_runner_link *link, nnt_error *err);

/* Waits until no commit is pending. */
int nnt_runner_await_commit(nnt_runner_link *link, nnt_error *err);

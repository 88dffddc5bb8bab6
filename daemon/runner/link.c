/* Receives the daemon's messages. */
#include "daemon/runner/link.h"

#include <poll.h>

#include "base/io.h"

int nnt_runner_send_ready(nnt_runner_link *link, nnt_error *err)
{
    Nnt__Pb__Empty ready = NNT__PB__EMPTY__INIT;
    return NNT_RUNNER_SEND(link, READY, ready, &ready, err);
}

/* Reads one message, and hands it out only if it is of the `wanted` kind. */
static int take_one(nnt_runner_link *link, Nnt__Pb__ToRunner__BodyCase wanted,
                    Nnt__Pb__ToRunner **out, int *shared_fd, nnt_error *err)
{
    NNT_AUTO_MESSAGE Nnt__Pb__ToRunner *message = NULL;
    NNT_TRY(nnt_frame_receive_shared(link->fd, &nnt__pb__to_runner__descriptor, &message, shared_fd,
                                     err));
    if (message->body_case == NNT__PB__TO_RUNNER__BODY_SAVE)
        link->save_requested = true;
    else if (message->body_case == NNT__PB__TO_RUNNER__BODY_STOP)
        link->stop_requested = true;
    else if (message->body_case == NNT__PB__TO_RUNNER__BODY_COMMITTED)
        link->commit_pending = false;
    else if (out && message->body_case == wanted)
        *out = NNT_MOVE(message);
    else
        return nnt_fail(err, -EPROTO, "the daemon sent message %d out of turn", message->body_case);
    return 0;
}

static int take_control(nnt_runner_link *link, nnt_error *err)
{
    NNT_AUTO_CLOSE int unwanted_fd = -1;
    return take_one(link, NNT__PB__TO_RUNNER__BODY__NOT_SET, NULL, &unwanted_fd, err);
}

int nnt_runner_receive_shared(nnt_runner_link *link, Nnt__Pb__ToRunner__BodyCase kind,
                              Nnt__Pb__ToRunner **out, int *shared_fd, nnt_error *err)
{
    for (;;) {
        Nnt__Pb__ToRunner *message = NULL;
        NNT_AUTO_CLOSE int received_fd = -1;
        NNT_TRY(take_one(link, kind, &message, &received_fd, err));
        if (message) {
            *out = message;
            *shared_fd = nnt_move_fd(&received_fd);
            return 0;
        }
    }
}

int nnt_runner_receive(nnt_runner_link *link, Nnt__Pb__ToRunner__BodyCase kind,
                       Nnt__Pb__ToRunner **out, nnt_error *err)
{
    NNT_AUTO_CLOSE int unwanted_fd = -1;
    return nnt_runner_receive_shared(link, kind, out, &unwanted_fd, err);
}

int nnt_runner_poll(nnt_runner_link *link, nnt_error *err)
{
    struct pollfd channel = {.fd = link->fd, .events = POLLIN};
    while (poll(&channel, 1, 0) > 0)
        NNT_TRY(take_control(link, err));
    return 0;
}

int nnt_runner_await_commit(nnt_runner_link *link, nnt_error *err)
{
    while (link->commit_pending)
        NNT_TRY(take_control(link, err));
    return 0;
}

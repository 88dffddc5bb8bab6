/* Requests and replies on one connection. */
#include "client/lib/link.h"

#include <poll.h>

#include "base/io.h"
#include "client/lib/old_daemon.h"
#include "client/lib/transport.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are sent as they lie in memory");

enum {
    LARGEST_ERRNO = 4095
};

int nnt_link_open(nnt_link *link, const char *socket_path, nnt_error *err)
{
    nnt_link_close(link);
    NNT_TRY(nnt_transport_connect(socket_path, link->timeout_ms, &link->fd, err));

    Nnt__Pb__Hello hello = NNT__PB__HELLO__INIT;
    NNT_PB_SET(&hello, protocol, NNT_PROTOCOL_VERSION);
    hello.version = NNT_VERSION;
    NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
    int rc = nnt_link_call(link, NNT_REQUEST(HELLO, hello, &hello), NNT_REPLY(HELLO), &reply, err);
    if (rc == 0) {
        link->protocol = reply->hello->protocol;
        return 0;
    }
    nnt_link_close(link);
    /* A daemon that is on its way out is as good as absent. */
    if (rc == -ECONNRESET || rc == -ESHUTDOWN)
        return nnt_fail(err, -ECONNREFUSED, "the daemon at %s closed the connection", socket_path);
    return nnt_fail_within(err, rc, "%s", socket_path);
}

void nnt_link_close(nnt_link *link)
{
    nnt_close(&link->fd);
    nnt_shared_clear(&link->shared);
    link->unanswered = 0;
    link->has_attachment = false;
}

bool nnt_link_is_readable(const nnt_link *link, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = link->fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

static int fail_and_close(nnt_link *link, int code, nnt_error *err)
{
    nnt_link_close(link);
    if (code == -ECONNRESET)
        return nnt_fail(err, code, "the daemon closed the connection");
    return code;
}

static int fail_as_told(const Nnt__Pb__Error *error, nnt_error *err)
{
    int code = error->code > 0 && error->code <= LARGEST_ERRNO ? -(int)error->code : -EIO;
    nnt_error_set(err, code, "%s", error->message ? error->message : "the daemon gave no reason");
    return nnt_negative(code);
}

static int fail_unexpected(nnt_link *link, nnt_error *err)
{
    nnt_link_close(link);
    return nnt_fail(err, -EPROTO, "the daemon's reply does not fit the request");
}

/* A daemon that hangs up on us says why first, and that may still be waiting to be read. */
static int explain_hang_up(nnt_link *link, nnt_error *err)
{
    while (nnt_link_is_readable(link, 0)) {
        NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
        if (nnt_transport_receive(link->fd, link->timeout_ms, &reply, NULL) < 0)
            break;
        if (reply->body_case == NNT_REPLY(ERROR)) {
            nnt_link_close(link);
            return fail_as_told(reply->error, err);
        }
    }
    return fail_and_close(link, -ECONNRESET, err);
}

static int check_open(const nnt_link *link, nnt_error *err)
{
    if (link->fd < 0)
        return nnt_fail(err, -ECONNRESET, "the connection to the daemon has been closed");
    return 0;
}

void nnt_link_attach(nnt_link *link, int fd)
{
    link->has_attachment = true;
    link->attachment = fd;
}

int nnt_link_send(nnt_link *link, Nnt__Pb__Request *request, nnt_error *err)
{
    NNT_TRY(check_open(link, err));
    NNT_TRY(nnt_check_daemon_understands(link->protocol, request, err));
    NNT_PB_SET(request, id, ++link->last_id);
    int shared_fd = link->has_attachment ? link->attachment : -1;
    if (link->has_attachment)
        NNT_PB_SET(request, shared, true);
    link->has_attachment = false;
    link->unanswered++;
    int rc = nnt_transport_send(link->fd, request, shared_fd, link->timeout_ms, err);
    if (rc == -ECONNRESET)
        return explain_hang_up(link, err);
    return rc < 0 ? fail_and_close(link, rc, err) : 0;
}

int nnt_link_receive(nnt_link *link, nnt_reply_kind kind, Nnt__Pb__Reply **reply, nnt_error *err)
{
    NNT_TRY(check_open(link, err));
    NNT_AUTO_MESSAGE Nnt__Pb__Reply *received = NULL;
    int rc = nnt_transport_receive(link->fd, link->timeout_ms, &received, err);
    if (rc < 0)
        return fail_and_close(link, rc, err);
    if (!received->more && link->unanswered > 0)
        link->unanswered--;
    if (received->body_case == NNT_REPLY(ERROR)) {
        if (received->id == 0)
            nnt_link_close(link);
        return fail_as_told(received->error, err);
    }
    bool body_fits = received->body_case == kind || received->body_case == NNT_REPLY_NONE ||
                     kind == NNT_REPLY_NONE;
    if (!body_fits || received->id > link->last_id)
        return fail_unexpected(link, err);
    if (reply)
        *reply = NNT_MOVE(received);
    return 0;
}

int nnt_link_call(nnt_link *link, Nnt__Pb__Request *request, nnt_reply_kind kind,
                  Nnt__Pb__Reply **reply, nnt_error *err)
{
    NNT_TRY(nnt_link_send(link, request, err));
    NNT_AUTO_MESSAGE Nnt__Pb__Reply *received = NULL;
    NNT_TRY(nnt_link_receive(link, kind, &received, err));
    bool lacks_body = kind != NNT_REPLY_NONE && received->body_case != kind;
    if (lacks_body || received->more || received->id != request->id)
        return fail_unexpected(link, err);
    if (reply)
        *reply = NNT_MOVE(received);
    return 0;
}

int nnt_link_stream(nnt_link *link, Nnt__Pb__Request *request, nnt_reply_kind kind,
                    nnt_reply_handler handler, void *context, nnt_error *err)
{
    NNT_TRY(nnt_link_send(link, request, err));
    for (bool more = true; more;) {
        NNT_AUTO_MESSAGE Nnt__Pb__Reply *reply = NULL;
        NNT_TRY(nnt_link_receive(link, kind, &reply, err));
        more = reply->more;
        int rc = reply->body_case == kind ? handler(context, &reply, err) : 0;
        if (rc < 0) {
            nnt_link_close(link);
            return rc;
        }
    }
    return 0;
}

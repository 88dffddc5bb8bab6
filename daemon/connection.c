/* Turns a client's frames into calls, within the limits of one connection. A connection lasts
 * until its socket has closed, its calls have ended and its uploads have been discarded. */
#include "daemon/connection.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "daemon/bounds.h"
#include "daemon/channel.h"
#include "daemon/queue.h"
#include "daemon/requests.h"
#include "daemon/uploads.h"
#include "daemon/users.h"

/* Each call that has shared memory holds a descriptor. Beyond the first limit a connection is not
 * read until some are answered; beyond the second, a request is refused. */
enum {
    MAX_SHARED_PER_CONNECTION = 8,
    MAX_SHARED_PER_USER = 128,
};

struct nnt_connection {
    LIST_ENTRY(nnt_connection) link;
    nnt_service *service;
    nnt_channel *channel; /* NULL once it has closed. */
    uid_t user;
    unsigned rights;
    bool admitted;

    nnt_call_list calls;
    nnt_call_list awaiting_drain;
    size_t n_brief_calls;
    size_t n_lasting_calls;
    size_t n_shared_calls;
    size_t n_holding_calls;
    size_t call_bytes;
    bool abandoning;

    nnt_uploads *uploads;
    nnt_task release_task;
};

bool nnt_connection_has_ended(const nnt_connection *connection)
{
    return !connection->channel;
}

bool nnt_connection_is_congested(const nnt_connection *connection)
{
    return connection->channel && nnt_channel_is_congested(connection->channel);
}

nnt_call_list *nnt_connection_drain_list(nnt_connection *connection)
{
    return &connection->awaiting_drain;
}

void nnt_connection_grant(nnt_connection *connection, unsigned rights)
{
    connection->rights |= rights;
}

static void regulate_reading(nnt_connection *connection)
{
    bool full = connection->n_brief_calls >= NNT_MAX_BRIEF_CALLS ||
                connection->n_shared_calls >= MAX_SHARED_PER_CONNECTION ||
                connection->call_bytes >= NNT_MAX_CALL_BYTES || connection->n_holding_calls > 0 ||
                nnt_connection_is_congested(connection);
    nnt_channel_set_paused(connection->channel, full);
}

int nnt_connection_send(nnt_connection *connection, const Nnt__Pb__Reply *reply, nnt_error *err)
{
    if (!connection->channel)
        return 0;
    NNT_TRY(nnt_channel_send(connection->channel, &reply->base, err));
    regulate_reading(connection);
    return 0;
}

void nnt_connection_send_error(nnt_connection *connection, uint64_t id, const nnt_error *failure)
{
    Nnt__Pb__Error error = NNT__PB__ERROR__INIT;
    NNT_PB_SET(&error, code, (uint32_t)-failure->code);
    error.message = (char *)failure->message;
    Nnt__Pb__Reply reply = NNT__PB__REPLY__INIT;
    NNT_PB_SET(&reply, id, id);
    reply.body_case = NNT__PB__REPLY__BODY_ERROR;
    reply.error = &error;
    /* A client must not wait for ever for a reply that could not be made. */
    if (nnt_connection_send(connection, &reply, NULL) < 0)
        nnt_channel_close(connection->channel);
}

static void close_with(nnt_connection *connection, const nnt_error *why)
{
    nnt_connection_send_error(connection, 0, why);
    if (connection->channel)
        nnt_channel_close(connection->channel);
}

void nnt_connection_close_all(nnt_service *service)
{
    static const nnt_error why = {-ESHUTDOWN,
                                  "the daemon is stopping; its runs go on when it next starts"};
    nnt_connection *connection;
    LIST_FOREACH (connection, &service->connections, link)
        close_with(connection, &why);
}

static int release_uploads(void *context, nnt_store *store, nnt_error *err)
{
    (void)err;
    nnt_connection *connection = context;
    nnt_uploads_free(connection->uploads, store);
    return 0;
}

static void on_released(void *context, const nnt_error *failure)
{
    (void)failure;
    nnt_connection *connection = context;
    nnt_service *service = connection->service;
    LIST_REMOVE(connection, link);
    service->n_connections--;
    nnt_queue_forget_client(service, connection);
    free(connection);
    nnt_service_review_idleness(service);
}

static void release_if_unused(nnt_connection *connection)
{
    if (connection->abandoning || !TAILQ_EMPTY(&connection->calls))
        return;
    nnt_store_thread_submit_for(connection->service->store, connection->user,
                                &connection->release_task, release_uploads, on_released,
                                connection);
}

static size_t *counter_for(nnt_connection *connection, const nnt_call *call)
{
    return call->lasting ? &connection->n_lasting_calls : &connection->n_brief_calls;
}

void nnt_connection_remove_call(nnt_connection *connection, nnt_call *call)
{
    TAILQ_REMOVE(&connection->calls, call, sibling);
    --*counter_for(connection, call);
    connection->n_shared_calls -= call->shared_fd >= 0;
    connection->n_holding_calls -= call->holds_back;
    connection->call_bytes -= call->request_bytes;
    if (connection->channel)
        regulate_reading(connection);
    else
        release_if_unused(connection);
}

static int admit(const nnt_connection *connection, const nnt_request_def *def, nnt_error *err)
{
    if (!def)
        return nnt_fail(err, -EOPNOTSUPP, "unknown request; this is nntd %s, with protocol %d",
                        NNT_VERSION, NNT_PROTOCOL_VERSION);
    if (!(connection->rights & def->right))
        return nnt_fail(err, -EPROTO, "the first request must be hello, not %s", def->name);
    if (def->lasting && connection->n_lasting_calls >= NNT_MAX_LASTING_CALLS)
        return nnt_fail(err, -EBUSY, "%s: this connection already waits for %d requests", def->name,
                        NNT_MAX_LASTING_CALLS);
    return 0;
}

static int admit_shared(const nnt_connection *connection, int shared_fd, nnt_error *err)
{
    if (shared_fd < 0)
        return nnt_fail(err, -EBADF,
                        "the request's shared memory did not arrive: it was not sent, or the "
                        "daemon has too many open files");
    size_t count = 0;
    const nnt_connection *each;
    LIST_FOREACH (each, &connection->service->connections, link)
        count += each->user == connection->user ? each->n_shared_calls : 0;
    if (count >= MAX_SHARED_PER_USER)
        return nnt_fail(err, -EBUSY, "you already have %d requests with shared memory under way",
                        MAX_SHARED_PER_USER);
    return 0;
}

static int start_call(nnt_connection *connection, Nnt__Pb__Request **request, size_t size_bytes,
                      nnt_error *err)
{
    const nnt_request_def *def = nnt_request_find(*request);
    NNT_TRY(admit(connection, def, err));
    NNT_AUTO_CLOSE int shared_fd = -1;
    if ((*request)->shared) {
        shared_fd = nnt_channel_take_shared(connection->channel);
        NNT_TRY(admit_shared(connection, shared_fd, err));
    }
    nnt_call *call = nnt_malloc(sizeof *call);
    if (!call)
        return nnt_fail_memory(err);
    *call = (nnt_call){
        .service = connection->service,
        .connection = connection,
        .uploads = connection->uploads,
        .user = connection->user,
        .request = NNT_MOVE(*request),
        .shared_fd = nnt_move_fd(&shared_fd),
        .reply = NNT__PB__REPLY__INIT,
        .request_bytes = size_bytes,
        .lasting = def->lasting,
        .holds_back = def->holds_back,
    };
    TAILQ_INSERT_TAIL(&connection->calls, call, sibling);
    ++*counter_for(connection, call);
    connection->n_shared_calls += call->shared_fd >= 0;
    connection->n_holding_calls += call->holds_back;
    connection->call_bytes += size_bytes;
    regulate_reading(connection);

    if (def->start)
        def->start(call);
    else
        nnt_call_store(call, def->answer, nnt_call_finish);
    return 0;
}

static void on_garbled(void *owner, const nnt_error *why)
{
    nnt_connection *connection = owner;
    nnt_log(NNT_LOG_WARNING, "dropped a client of user %u: %s", connection->user, why->message);
    close_with(connection, why);
}

static void on_received(void *owner, void *message, size_t size_bytes)
{
    static const nnt_error no_id = {-EPROTO, "a request needs an id other than 0"};
    nnt_connection *connection = owner;
    NNT_AUTO_MESSAGE Nnt__Pb__Request *request = message;
    uint64_t id = request->id;
    nnt_error err;
    if (id == 0)
        on_garbled(connection, &no_id);
    else if (start_call(connection, &request, size_bytes, &err) < 0)
        nnt_connection_send_error(connection, id, &err);
}

static void on_drained(void *owner)
{
    nnt_connection *connection = owner;
    nnt_call_wake_all(&connection->awaiting_drain);
    regulate_reading(connection);
}

static void on_closed(void *owner)
{
    nnt_connection *connection = owner;
    connection->channel = NULL;
    connection->abandoning = true;
    /* Abandoning one call may end others, so no pointer is kept across it. Each goes to the back,
     * until the front one has been seen before. */
    for (nnt_call *call; (call = TAILQ_FIRST(&connection->calls)) && !call->orphaned;) {
        call->orphaned = true;
        TAILQ_REMOVE(&connection->calls, call, sibling);
        TAILQ_INSERT_TAIL(&connection->calls, call, sibling);
        nnt_call_abandon(call);
    }
    connection->abandoning = false;
    release_if_unused(connection);
}

static int open_connection(nnt_service *service, int fd, uid_t user, nnt_connection **out,
                           nnt_error *err)
{
    static const nnt_channel_events events = {on_received, on_garbled, on_drained, on_closed};
    NNT_AUTO_FREE nnt_connection *connection = nnt_calloc(1, sizeof *connection);
    NNT_AUTO_FREE nnt_uploads *uploads = nnt_uploads_new();
    if (!connection || !uploads) {
        close(fd);
        return nnt_fail_memory(err);
    }
    NNT_TRY(nnt_channel_open(&service->loop, fd, &nnt__pb__request__descriptor, &events, connection,
                             &connection->channel, err));
    connection->service = service;
    connection->user = user;
    connection->rights = NNT_RIGHT_GREET;
    connection->uploads = NNT_MOVE(uploads);
    TAILQ_INIT(&connection->calls);
    TAILQ_INIT(&connection->awaiting_drain);
    *out = NNT_MOVE(connection);
    return 0;
}

size_t nnt_connection_count(const nnt_service *service, uid_t user)
{
    size_t count = 0;
    const nnt_connection *connection;
    LIST_FOREACH (connection, &service->connections, link)
        count += connection->user == user && connection->channel;
    return count;
}

/* Connections take a moment to be released. Those that were refused must not crowd out other users
 * meanwhile, and nor must a user who closes them faster than that. */
static int check_quota(const nnt_connection *newest, nnt_error *err)
{
    enum {
        FREE_WHILE_CLOSING = 64
    };
    size_t all = 1;
    size_t closing = 0;
    const nnt_connection *connection;
    LIST_FOREACH (connection, &newest->service->connections, link) {
        all += connection->admitted;
        closing += connection->admitted && connection->user == newest->user && !connection->channel;
    }
    size_t own = nnt_connection_count(newest->service, newest->user);
    if (closing > FREE_WHILE_CLOSING)
        own += closing - FREE_WHILE_CLOSING;
    return nnt_user_admit(newest->service->config, newest->user, own, all, err);
}

void nnt_connection_accept(nnt_service *service, int fd)
{
    struct ucred peer;
    socklen_t peer_bytes = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_bytes) < 0) {
        nnt_log(NNT_LOG_WARNING, "dropped a client whose user is unknown");
        close(fd);
        return;
    }
    nnt_connection *connection;
    nnt_error err;
    if (open_connection(service, fd, peer.uid, &connection, &err) < 0) {
        nnt_log(NNT_LOG_WARNING, "dropped a new client: %s", err.message);
        return;
    }
    LIST_INSERT_HEAD(&service->connections, connection, link);
    service->n_connections++;
    connection->admitted = check_quota(connection, &err) == 0;
    if (!connection->admitted)
        close_with(connection, &err);
    nnt_service_review_idleness(service);
}

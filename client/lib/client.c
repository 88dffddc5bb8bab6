/* Finds a daemon and stays connected to it. */
#include "client/lib/client.h"

#include "base/paths.h"
#include "client/lib/launch.h"
#include "client/lib/options.h"

enum {
    DEFAULT_RECONNECT_SECONDS = 30
};

NNT_DEFINE_AUTO(nnt_client, nnt_disconnect)

const char *nnt_version(void)
{
    return NNT_VERSION;
}

/* The path is remembered whole, since the program may change its working folder. */
static int remember_path(nnt_client *client, const char *path, nnt_error *err)
{
    struct sockaddr_un address;
    NNT_AUTO_FREE char *whole = path[0] == '/' ? NULL : realpath(path, NULL);
    bool usable = whole && nnt_socket_address(whole, &address, NULL) == 0;
    client->socket_path = nnt_strdup(usable ? whole : path);
    return client->socket_path ? 0 : nnt_fail_memory(err);
}

static void begin_lease(nnt_client *client, nnt_lease *lease)
{
    nnt_lease_end(lease);
    *lease = (nnt_lease){client, {.fd = -1, .timeout_ms = client->timeout_ms}};
}

static int connect_to(nnt_client *client, const char *path, nnt_error *err)
{
    NNT_AUTO_LEASE(lease);
    begin_lease(client, &lease);
    NNT_TRY(nnt_link_open(&lease.link, path, err));
    return remember_path(client, path, err);
}

static int connect_by_default(nnt_client *client, bool start, nnt_error *err)
{
    NNT_AUTO_FREE char *user_socket = NULL;
    nnt_error homeless;
    int rc = -ECONNREFUSED;
    if (nnt_user_socket(&user_socket, &homeless) == 0)
        rc = connect_to(client, user_socket, err);
    if (rc != -ECONNREFUSED) {
        client->may_start = start;
        return rc;
    }
    rc = connect_to(client, NNT_SYSTEM_SOCKET, err);
    if (rc != -ECONNREFUSED)
        return rc;
    if (!user_socket)
        return nnt_fail(err, rc, "no daemon is listening at %s; %s", NNT_SYSTEM_SOCKET,
                        homeless.message);
    if (!start)
        return nnt_fail(err, rc, "no daemon is listening at %s or %s", user_socket,
                        NNT_SYSTEM_SOCKET);

    client->may_start = true;
    NNT_AUTO_LEASE(lease);
    begin_lease(client, &lease);
    NNT_TRY(nnt_launch_daemon(&lease.link, user_socket, err));
    return remember_path(client, user_socket, err);
}

int nnt_connect_with(const char *socket_path, nnt_options options, nnt_client **client,
                     nnt_error *err)
{
    bool start = false;
    uint64_t reconnect_seconds = DEFAULT_RECONNECT_SECONDS;
    uint64_t timeout_ms = 0;
    const nnt_option known[] = {
        {"start", nnt_option_bool, &start, NULL},
        {"reconnect_seconds", nnt_option_u64, &reconnect_seconds, NULL},
        {"timeout_ms", nnt_option_u64, &timeout_ms, NULL},
        {0},
    };
    NNT_TRY(nnt_options_parse(options, known, NULL, err));

    NNT_AUTO(nnt_client) made = nnt_malloc(sizeof *made);
    if (!made)
        return nnt_fail_memory(err);
    *made = (nnt_client){.timeout_ms = timeout_ms, .reconnect_seconds = reconnect_seconds};

    const char *from_environment = secure_getenv("NNT_SOCKET");
    if (!socket_path && from_environment && *from_environment)
        socket_path = from_environment;
    NNT_TRY(socket_path ? connect_to(made, socket_path, err)
                        : connect_by_default(made, start, err));
    *client = NNT_MOVE(made);
    return 0;
}

int nnt_connect(const char *socket_path, nnt_client **client, nnt_error *err)
{
    return nnt_connect_with(socket_path, NULL, client, err);
}

int nnt_client_twin(const nnt_client *client, nnt_client **twin, nnt_error *err)
{
    NNT_AUTO(nnt_client) made = nnt_malloc(sizeof *made);
    if (!made)
        return nnt_fail_memory(err);
    *made = (nnt_client){
        .socket_path = nnt_strdup(client->socket_path),
        .may_start = client->may_start,
        .reconnect_seconds = client->reconnect_seconds,
    };
    if (!made->socket_path)
        return nnt_fail_memory(err);
    *twin = NNT_MOVE(made);
    return 0;
}

void nnt_disconnect(nnt_client *client)
{
    if (!client)
        return;
    nnt_link_pool_clear(&client->idle);
    free(client->socket_path);
    free(client);
}

void nnt_set_timeout(nnt_client *client, uint64_t timeout_ms)
{
    client->timeout_ms = timeout_ms;
}

void nnt_set_reading_callback(nnt_client *client, nnt_reading_callback callback, void *context)
{
    client->reading_progress.callback = callback;
    client->reading_progress.context = context;
}

void nnt_set_warning_callback(nnt_client *client, nnt_warning_callback callback, void *context)
{
    client->reading_progress.warn = callback;
    client->reading_progress.warn_context = context;
}

void nnt_set_upload_callback(nnt_client *client, nnt_upload_callback callback, void *context)
{
    client->upload_callback = callback;
    client->upload_context = context;
}

int nnt_client_open_link(nnt_client *client, nnt_link *link, nnt_error *err)
{
    link->timeout_ms = client->timeout_ms;
    int rc = nnt_link_open(link, client->socket_path, err);
    if (rc == -ECONNREFUSED && client->may_start)
        return nnt_launch_daemon(link, client->socket_path, err);
    return rc;
}

int nnt_client_lease(nnt_client *client, nnt_lease *lease, nnt_error *err)
{
    begin_lease(client, lease);
    while (nnt_link_pool_take(&client->idle, &lease->link)) {
        lease->link.timeout_ms = client->timeout_ms;
        /* Between calls nothing is due, so anything to read is the daemon's farewell. */
        if (!nnt_link_is_readable(&lease->link, 0))
            return 0;
        nnt_link_close(&lease->link);
    }
    return nnt_client_open_link(client, &lease->link, err);
}

void nnt_lease_end(nnt_lease *lease)
{
    if (lease->link.fd >= 0 && lease->link.unanswered == 0)
        nnt_link_pool_put(&lease->client->idle, &lease->link);
    else
        nnt_link_close(&lease->link);
}

int nnt_client_call(nnt_client *client, Nnt__Pb__Request *request, const nnt_result_type *type,
                    void *result, nnt_error *err)
{
    NNT_AUTO_LEASE(lease);
    NNT_TRY(nnt_client_lease(client, &lease, err));
    return nnt_result_request(&lease.link, request, type, result, err);
}

int nnt_client_stream(nnt_client *client, Nnt__Pb__Request *request, nnt_reply_kind kind,
                      nnt_reply_handler handler, void *context, nnt_error *err)
{
    NNT_AUTO_LEASE(lease);
    NNT_TRY(nnt_client_lease(client, &lease, err));
    return nnt_link_stream(&lease.link, request, kind, handler, context, err);
}

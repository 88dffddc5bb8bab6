/* What a client handle holds, and how the library's functions reach its daemon. */
#pragma once

#include <nnt/nnt.h>

#include "client/lib/link.h"
#include "client/lib/result.h"

struct nnt_client {
    nnt_link link;
    char *socket_path;
    bool may_start;
    uint64_t reconnect_seconds;
    nnt_upload_callback upload_callback;
    void *upload_context;
};

/* Readies `client->link` for a request, connecting again if the daemon has gone meanwhile. */
int nnt_client_ready(nnt_client *client, nnt_error *err);

/* Opens another connection. Uploads, temporary datasets and watches belong to their connection, so
 * a call that has its own undoes them all by closing it. */
int nnt_client_open_link(nnt_client *client, nnt_link *link, nnt_error *err);

/* Makes a request with one reply, and converts that into a result. `type` is NULL if the reply is
 * empty. `result` is the address of the caller's pointer, or NULL. */
int nnt_client_call(nnt_client *client, Nnt__Pb__Request *request, const nnt_result_type *type,
                    void *result, nnt_error *err);

/* What a client handle holds, and how the library's functions reach its daemon. */
#pragma once

#include <nnt/nnt.h>

#include "client/lib/data/progress.h"
#include "client/lib/link.h"
#include "client/lib/pool.h"
#include "client/lib/result.h"

/* Threads share it, so what changes during calls is atomic. */
struct nnt_client {
    nnt_link_pool idle;
    _Atomic uint64_t timeout_ms;
    char *socket_path;
    bool may_start;
    uint64_t reconnect_seconds;
    nnt_upload_callback upload_callback;
    void *upload_context;
    nnt_progress reading_progress;
};

/* The sole use of one of the client's connections. Leave nothing on it that belongs to a
 * connection, such as an upload. */
typedef struct {
    nnt_client *client;
    nnt_link link;
} nnt_lease;

/* Declares a lease that ends with its scope. */
#define NNT_AUTO_LEASE(name)                                                                       \
    __attribute__((cleanup(nnt_lease_end))) nnt_lease name = {.link.fd = -1}

/* Takes an idle connection that the daemon still holds, or opens one. */
int nnt_client_lease(nnt_client *client, nnt_lease *lease, nnt_error *err);

/* Gives the connection back, or closes it if replies are still due. */
void nnt_lease_end(nnt_lease *lease);

/* Another client of the same daemon, with no connection, time-out or callbacks. */
int nnt_client_twin(const nnt_client *client, nnt_client **twin, nnt_error *err);

/* Opens another connection. Uploads, temporary datasets and watches belong to their connection, so
 * a call that has its own undoes them all by closing it. */
int nnt_client_open_link(nnt_client *client, nnt_link *link, nnt_error *err);

/* Makes a request with one reply, and converts that into a result. `type` is NULL if the reply is
 * empty. `result` is the address of the caller's pointer, or NULL. */
int nnt_client_call(nnt_client *client, Nnt__Pb__Request *request, const nnt_result_type *type,
                    void *result, nnt_error *err);

/* As nnt_link_stream(), on a leased connection. */
int nnt_client_stream(nnt_client *client, Nnt__Pb__Request *request, nnt_reply_kind kind,
                      nnt_reply_handler handler, void *context, nnt_error *err);

/* A call: one request, from its arrival to its last reply. Its handler must end it exactly once,
 * with nnt_call_finish() or nnt_call_fail(), even if the client has gone. */
#pragma once

#include "daemon/service.h"
#include "proto/frame.h"
#include "proto/nnt.pb-c.h"

typedef struct nnt_connection nnt_connection;
typedef struct nnt_call nnt_call;
typedef TAILQ_HEAD(nnt_call_list, nnt_call) nnt_call_list;

/* A step of a handler on the loop. */
typedef void nnt_call_fn(nnt_call *call);

/* A step on the store thread. It may use the call's request, reply, region, context and uploads. */
typedef int nnt_call_work_fn(nnt_call *call, nnt_store *store, nnt_error *err);

struct nnt_call {
    nnt_service *service;
    nnt_connection *connection;  /* Outlives the call. */
    struct nnt_uploads *uploads; /* The connection's. */
    uid_t user;
    Nnt__Pb__Request *request;
    int shared_fd; /* The request's shared memory (runner/shared_memory.h), or -1. Ends with it. */

    Nnt__Pb__Reply reply; /* The last one. */
    nnt_region region;    /* Ends with the call. */
    void *context;        /* The handler's. */
    /* If set, it is called when the client goes, and the handler still has to end the call. */
    nnt_call_fn *abandoned;

    /* The rest is for call.c, sliced_call.c and connection.c. */
    TAILQ_ENTRY(nnt_call) sibling;
    size_t request_bytes;
    bool lasting;
    bool holds_back;
    bool orphaned;
    TAILQ_ENTRY(nnt_call) parked;
    nnt_call_list *parked_in;
    nnt_task task;
    nnt_call_work_fn *work;
    nnt_call_fn *next;
    struct nnt_slicing *slicing;
};

/* These two send the last reply and free the call. */
void nnt_call_finish(nnt_call *call);
void nnt_call_fail(nnt_call *call, const nnt_error *failure);

/* Fails the call with a new error. `code` is a negative errno. */
void nnt_call_refuse(nnt_call *call, int code, const char *format, ...) NNT_PRINTF(3, 4);

/* Sends a reply that is not the last. Stop sending while the client is behind. */
int nnt_call_send(nnt_call *call, Nnt__Pb__Reply *reply, nnt_error *err);

/* Does `work` on the store thread. Its failure fails the call; otherwise `next` follows. */
void nnt_call_store(nnt_call *call, nnt_call_work_fn *work, nnt_call_fn *next);

/* Parks the call in `list`, to go on with `next` when the list is woken. If the client goes first,
 * the call leaves the list and, unless it has an `abandoned` function, ends. */
void nnt_call_park(nnt_call *call, nnt_call_list *list, nnt_call_fn *next);
void nnt_call_unpark(nnt_call *call);
void nnt_call_wake_all(nnt_call_list *list);
void nnt_call_fail_all(nnt_call_list *list, const nnt_error *failure);

/* Whether the client has many replies left to read. */
bool nnt_call_client_is_behind(const nnt_call *call);

/* Parks the call until a client that is behind has caught up. */
void nnt_call_await_client(nnt_call *call, nnt_call_fn *next);

/* For the connection, when its client has gone. */
void nnt_call_abandon(nnt_call *call);

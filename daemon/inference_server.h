/* A server: a runner that holds one checkpoint of one model, and the calls that it is to answer.
 * The runner works in short turns, which go round the connections, so neither many requests nor
 * large ones keep another client waiting. A call that has begun stays with its server. */
#pragma once

#include "daemon/call.h"

typedef struct nnt_server nnt_server;
typedef TAILQ_HEAD(nnt_server_list, nnt_server) nnt_server_list;

/* How servers reach whoever shares out the calls. */
typedef struct {
    nnt_server_list servers; /* They join and leave it themselves. Idle longest comes first. */
    nnt_call_fn *place;      /* Takes back a call that needs another server. */
    /* One of the user's servers has finished a turn, loaded or gone. */
    void (*changed)(nnt_service *service, uid_t user);
} nnt_server_group;

struct nnt_server {
    TAILQ_ENTRY(nnt_server) link;
    uid_t user;
    char model[NNT_STORE_MAX_NAME_BYTES + 1];
    uint64_t budget_bytes;
    uint64_t ready_ms; /* On the loop's clock; 0 while it loads. */

    /* The rest is for inference_server.c. */
    nnt_service *service;
    nnt_server_group *group;
    struct nnt_job *job;
    uint64_t checkpoint;
    TAILQ_HEAD(, nnt_server_call) calls; /* In the order of their turns. */
    struct nnt_server_call *current;     /* That it loads or computes for, unless that has gone. */
    bool busy;                           /* Loading, or in a turn. */
    bool retired;
};

/* Both take over the call. The first starts a server for its model. */
void nnt_server_start(nnt_server_group *group, nnt_call *call);
void nnt_server_add(nnt_server *server, nnt_call *call);

/* It takes no more calls, and ends when it has answered those that it has. */
void nnt_server_retire(nnt_server *server);
void nnt_server_abort(nnt_server *server, const nnt_error *why);

bool nnt_server_takes_calls(const nnt_server *server);
bool nnt_server_is_idle(const nnt_server *server);

/* Whether it loads or computes, rather than waits for memory, a client or a call. */
bool nnt_server_is_working(const nnt_server *server);

bool nnt_server_has_call_from(const nnt_server *server, const nnt_connection *connection);

/* One connection to a daemon. A failure that leaves it out of step also closes it. */
#pragma once

#include <stdbool.h>

#include "client/lib/shared.h"
#include "proto/frame.h"
#include "proto/nnt.pb-c.h"

typedef struct {
    int fd;              /* -1 while closed. */
    uint64_t timeout_ms; /* For each wait, or 0. It outlasts closing and opening. */
    uint32_t protocol;   /* The daemon's. */
    nnt_shared shared;   /* Goes when the link closes, since a runner may still write to it. */
    uint64_t last_id;
    size_t unanswered; /* Requests whose last reply is still to come. */
    bool has_attachment;
    int attachment;
} nnt_link;

/* Declares a link that starts closed, and is closed at the end of its scope. */
#define NNT_AUTO_LINK(name) __attribute__((cleanup(nnt_link_close))) nnt_link name = {.fd = -1}

/* The address of a request whose body is `value`: NNT_REQUEST(MODEL_SHOW, model_show, &name). */
#define NNT_REQUEST(KIND, member, value)                                                           \
    (&(Nnt__Pb__Request){.base = PROTOBUF_C_MESSAGE_INIT(&nnt__pb__request__descriptor),           \
                         .body_case = NNT__PB__REQUEST__BODY_##KIND,                               \
                         .member = (value)})
#define NNT_REPLY(KIND) NNT__PB__REPLY__BODY_##KIND
#define NNT_REPLY_NONE NNT__PB__REPLY__BODY__NOT_SET

/* Bodies that many requests share. */
#define NNT_BODY_EMPTY (&(Nnt__Pb__Empty)NNT__PB__EMPTY__INIT)
#define NNT_BODY_NAME(text)                                                                        \
    (&(Nnt__Pb__Name){PROTOBUF_C_MESSAGE_INIT(&nnt__pb__name__descriptor), (char *)(text)})
#define NNT_BODY_ID(number)                                                                        \
    (&(Nnt__Pb__Id){PROTOBUF_C_MESSAGE_INIT(&nnt__pb__id__descriptor), true, (number)})

typedef Nnt__Pb__Reply__BodyCase nnt_reply_kind;

/* Connects and says hello. Fails with -ECONNREFUSED if no daemon is there. */
int nnt_link_open(nnt_link *link, const char *socket_path, nnt_error *err);
void nnt_link_close(nnt_link *link);

/* Whether a reply, or the end of the connection, arrives in that time and before any signal. It
 * blocks, so the library itself only ever gives it 0. */
bool nnt_link_is_readable(const nnt_link *link, int timeout_ms);

/* Has the next request carry a descriptor, and say so in `shared`. It is borrowed until then. */
void nnt_link_attach(nnt_link *link, int fd);

/* Gives the request its id, and sends it. */
int nnt_link_send(nnt_link *link, Nnt__Pb__Request *request, nnt_error *err);

/* Receives a reply whose body is of that kind, or absent. The daemon's error becomes a failure. */
int nnt_link_receive(nnt_link *link, nnt_reply_kind kind, Nnt__Pb__Reply **reply, nnt_error *err);

/* Makes a request that has one reply. `reply` may be NULL. */
int nnt_link_call(nnt_link *link, Nnt__Pb__Request *request, nnt_reply_kind kind,
                  Nnt__Pb__Reply **reply, nnt_error *err);

/* May take the reply for its own, with NNT_MOVE. */
typedef int (*nnt_reply_handler)(void *context, Nnt__Pb__Reply **reply, nnt_error *err);

/* Makes a request that has any number of replies, and hands over each that has a body. */
int nnt_link_stream(nnt_link *link, Nnt__Pb__Request *request, nnt_reply_kind kind,
                    nnt_reply_handler handler, void *context, nnt_error *err);

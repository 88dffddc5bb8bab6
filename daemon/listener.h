/* The socket that clients connect to. */
#pragma once

#include <uv.h>

#include "base/error.h"

typedef struct nnt_listener nnt_listener;

/* Takes over a new client's socket. */
typedef void nnt_accept_fn(void *owner, int fd);

/* Listens at `path`, replacing a socket that nothing listens on. Anything
 * else at that path is refused. */
int nnt_listener_open(uv_loop_t *loop, const char *path, mode_t mode, nnt_accept_fn *accepted,
                      void *owner, nnt_listener **out, nnt_error *err);

/* Removes the socket and frees the listener. Accepts NULL. */
void nnt_listener_close(nnt_listener *listener);

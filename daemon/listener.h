/* The socket that clients connect to. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "base/error.h"

typedef struct nnt_listener nnt_listener;

/* Takes over a new client's socket. */
typedef void nnt_accept_fn(void *owner, int fd);

/* Makes a listening socket at `path`, replacing one that nothing listens on. Anything else at that
 * path is refused. */
int nnt_listener_open(uv_loop_t *loop, const char *path, mode_t mode, nnt_accept_fn *accepted,
                      void *owner, nnt_listener **out, nnt_error *err);

/* Takes over a socket that systemd listens on. Clients that come after it is closed stay in that
 * socket's queue, for the next daemon. */
int nnt_listener_adopt(uv_loop_t *loop, int fd, nnt_accept_fn *accepted, void *owner,
                       nnt_listener **out, nnt_error *err);

const char *nnt_listener_path(const nnt_listener *listener);

/* Whether a client has connected and is not yet accepted. */
bool nnt_listener_has_client(const nnt_listener *listener);

/* Frees the listener, and removes the socket unless it was adopted. Accepts NULL. */
void nnt_listener_close(nnt_listener *listener);

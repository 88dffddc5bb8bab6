/* Where daemons listen and keep their state unless told otherwise. */
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include "base/error.h"

#define NNT_SYSTEM_SOCKET "/run/nnt/socket"

/* These two give a path for the caller to free(), and create nothing. */

/* $XDG_STATE_HOME/nnt, or else ~/.local/state/nnt. */
int nnt_user_state_dir(char **path, nnt_error *err);

/* "socket" in the user's state folder or, if that is too long, $XDG_RUNTIME_DIR/nnt/socket. */
int nnt_user_socket(char **path, nnt_error *err);

/* Creates a folder and its missing parents, each with `mode` less the umask. */
int nnt_make_dirs_with_mode(const char *path, mode_t mode, nnt_error *err);

/* The same, each for its owner alone. */
int nnt_make_dirs(const char *path, nnt_error *err);

/* Fails with -ENAMETOOLONG where the system would cut the path short. */
int nnt_socket_address(const char *path, struct sockaddr_un *address, nnt_error *err);

/* What each user of a daemon may have and do. docs/users.md states it for them. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "daemon/config.h"

/* Root, and the user that the daemon runs as. Any thread may ask. */
bool nnt_user_is_admin(uid_t user);

/* Fails with -EPERM for any other user. `action` is for the message, as in "publish a model". */
int nnt_user_check_admin(uid_t user, const char *action, nnt_error *err);

/* The most that the user's runners may hold together. */
uint64_t nnt_user_memory_bytes(const nnt_config *config, uid_t user);

/* The most connections that the user may have. */
uint32_t nnt_user_connections(const nnt_config *config, uid_t user);

/* Fails with -EBUSY if a new connection is one too many. Both counts include it. */
int nnt_user_admit(const nnt_config *config, uid_t user, size_t own, size_t all, nnt_error *err);

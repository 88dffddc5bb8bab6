/* Turns the configured quotas, or their absence, into each user's limits. */
#include "daemon/users.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/checked.h"
#include "daemon/bounds.h"

enum {
    /* Without quotas, an ordinary user still leaves this much to the others. */
    SPARED_MEMORY_DIVISOR = 8,
    MAX_SPARED_MEMORY_BYTES = 64 << 20,
    DEFAULT_CONNECTIONS = NNT_MAX_CONNECTIONS / 2,

    /* A full daemon has some more connections for users who have next to none. */
    SPARE_CONNECTIONS = 64,
    SPARE_CONNECTIONS_PER_USER = 8,
};

bool nnt_user_is_admin(uid_t user)
{
    return user == 0 || user == geteuid();
}

int nnt_user_check_admin(uid_t user, const char *action, nnt_error *err)
{
    if (nnt_user_is_admin(user))
        return 0;
    return nnt_fail(err, -EPERM, "only root and the daemon's own user may %s", action);
}

uint64_t nnt_user_memory_bytes(const nnt_config *config, uid_t user)
{
    uint64_t all_bytes = config->memory_bytes;
    if (config->user_memory_bytes)
        return config->user_memory_bytes < all_bytes ? config->user_memory_bytes : all_bytes;
    if (nnt_user_is_admin(user))
        return all_bytes;
    uint64_t spared_bytes = all_bytes / SPARED_MEMORY_DIVISOR;
    if (spared_bytes > MAX_SPARED_MEMORY_BYTES)
        spared_bytes = MAX_SPARED_MEMORY_BYTES;
    return all_bytes - spared_bytes;
}

uint32_t nnt_user_connections(const nnt_config *config, uid_t user)
{
    if (config->user_connections)
        return (uint32_t)nnt_min(config->user_connections, NNT_MAX_CONNECTIONS);
    return nnt_user_is_admin(user) ? NNT_MAX_CONNECTIONS : DEFAULT_CONNECTIONS;
}

int nnt_user_admit(const nnt_config *config, uid_t user, size_t own, size_t all, nnt_error *err)
{
    size_t spare = own <= SPARE_CONNECTIONS_PER_USER ? SPARE_CONNECTIONS : 0;
    if (all > NNT_MAX_CONNECTIONS + spare)
        return nnt_fail(err, -EBUSY, "the daemon already has %d connections", NNT_MAX_CONNECTIONS);
    uint32_t quota = nnt_user_connections(config, user);
    if (own > quota)
        return nnt_fail(err, -EBUSY,
                        "you already have %" PRIu32
                        " connections, which is your quota (nntd --user-connections)",
                        quota);
    return 0;
}

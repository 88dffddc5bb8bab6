/* Loads libsystemd. */
#include "daemon/libsystemd.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"

#define LIBRARY "libsystemd.so.0"

static nnt_libsystemd functions;
static bool loaded;

bool nnt_libsystemd_owns_variable(const char *assignment)
{
    static const char *const starts[] = {
        "LISTEN_FDS=",    "LISTEN_PID=",    "LISTEN_FDNAMES=",
        "NOTIFY_SOCKET=", "WATCHDOG_USEC=", "WATCHDOG_PID=",
    };
    for (size_t i = 0; i < NNT_COUNT(starts); i++) {
        if (strncmp(assignment, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

static bool is_needed(void)
{
    return getenv("LISTEN_FDS") || getenv("NOTIFY_SOCKET") || nnt_log_goes_to_journal();
}

#define FIND(library, name) (functions.name = dlsym((library), "sd_" #name))

int nnt_libsystemd_load(nnt_error *err)
{
    if (!is_needed())
        return 0;
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    loaded = library && FIND(library, listen_fds) && FIND(library, is_socket_unix) &&
             FIND(library, notify) && FIND(library, watchdog_enabled) &&
             FIND(library, journal_send);
    return loaded ? 0 : nnt_fail(err, -ELIBACC, "cannot load " LIBRARY ": %s", dlerror());
}

const nnt_libsystemd *nnt_libsystemd_get(void)
{
    return loaded ? &functions : NULL;
}

/* Default locations, by the XDG base directory specification. */
#include "base/paths.h"

#include <pwd.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

/* The specification has empty and relative values ignored. */
static const char *folder_from_environment(const char *variable)
{
    const char *value = secure_getenv(variable);
    return value && value[0] == '/' ? value : NULL;
}

static int join(const char *folder, const char *rest, char **path, nnt_error *err)
{
    char *joined = nnt_format("%s/%s", folder, rest);
    if (!joined)
        return nnt_fail_memory(err);
    *path = joined;
    return 0;
}

int nnt_user_state_dir(char **path, nnt_error *err)
{
    const char *state_home = folder_from_environment("XDG_STATE_HOME");
    if (state_home)
        return join(state_home, "nnt", path, err);
    const char *home = folder_from_environment("HOME");
    if (home)
        return join(home, ".local/state/nnt", path, err);

    struct passwd entry;
    struct passwd *user = NULL;
    char strings[4096];
    if (getpwuid_r(geteuid(), &entry, strings, sizeof strings, &user) != 0 || !user)
        return nnt_fail(err, -ENOENT, "no folder for the state: set XDG_STATE_HOME or HOME");
    return join(user->pw_dir, ".local/state/nnt", path, err);
}

/* The socket stays with the state. The runtime folder is unset under cron and removed at logout,
 * which would leave a daemon that holds the state and that nobody can reach. */
int nnt_user_socket(char **path, nnt_error *err)
{
    NNT_AUTO_FREE char *state_dir = NULL;
    NNT_AUTO_FREE char *beside_state = NULL;
    NNT_TRY(nnt_user_state_dir(&state_dir, err));
    NNT_TRY(join(state_dir, "socket", &beside_state, err));

    struct sockaddr_un address;
    const char *runtime_dir = folder_from_environment("XDG_RUNTIME_DIR");
    if (runtime_dir && nnt_socket_address(beside_state, &address, NULL) < 0)
        return join(runtime_dir, "nnt/socket", path, err);
    *path = NNT_MOVE(beside_state);
    return 0;
}

int nnt_make_dirs_with_mode(const char *path, mode_t mode, nnt_error *err)
{
    NNT_AUTO_FREE char *partial = nnt_strdup(path);
    if (!partial)
        return nnt_fail_memory(err);
    for (size_t end = 0; path[end];) {
        end += 1 + strcspn(path + end + 1, "/");
        partial[end] = '\0';
        if (mkdir(partial, mode) < 0 && errno != EEXIST)
            return nnt_fail_errno(err, "cannot create the folder %s", partial);
        partial[end] = path[end];
    }
    return 0;
}

int nnt_make_dirs(const char *path, nnt_error *err)
{
    return nnt_make_dirs_with_mode(path, 0700, err);
}

int nnt_socket_address(const char *path, struct sockaddr_un *address, nnt_error *err)
{
    size_t length = strlen(path);
    if (length == 0)
        return nnt_fail(err, -EINVAL, "the socket path is empty");
    if (length >= sizeof address->sun_path)
        return nnt_fail(err, -ENAMETOOLONG,
                        "the socket path is too long (%zu bytes, the limit is %zu): %s", length,
                        sizeof address->sun_path - 1, path);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path, path, length + 1);
    return 0;
}

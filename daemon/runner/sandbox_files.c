/* Lists the files that a runner may open. Its datasets and weights come from the daemon. */
#include "daemon/runner/sandbox_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/io.h"

NNT_DEFINE_AUTO(DIR, closedir)

/* Debian 12's headers end at version 2. */
#define VERSION_WITH_TRUNCATE 3
#define ACCESS_TRUNCATE (1ULL << 14)

#define ACCESS_OF_VERSION_1 ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)
#define ACCESS_TO_READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define ACCESS_TO_SWAP                                                                             \
    (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG |  \
     LANDLOCK_ACCESS_FS_REMOVE_FILE | ACCESS_TRUNCATE)

/* Landlock itself closes other processes' memory, environment and descriptors in /proc. */
static const char *const readable[] = {
    "/usr", "/lib", "/lib64", "/opt", "/etc/ld.so.cache", "/proc", "/proc/self/exe", "/sys",
};

static long landlock_version(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

bool nnt_sandbox_can_limit_files(void)
{
    return landlock_version() > 0;
}

/* A path that cannot be allowed stays closed, and whatever needs it reports that. */
static void allow(int rules, int folder_fd, const char *path, uint64_t access)
{
    NNT_AUTO_CLOSE int fd = openat(folder_fd, path, O_PATH | O_CLOEXEC);
    struct stat about;
    if (fd < 0 || fstat(fd, &about) < 0)
        return;
    struct landlock_path_beneath_attr rule = {
        .allowed_access = S_ISDIR(about.st_mode) ? access : LANDLOCK_ACCESS_FS_READ_FILE,
        .parent_fd = fd,
    };
    syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

static void allow_plugins(int rules, const char *plugin_dir)
{
    allow(rules, AT_FDCWD, plugin_dir, ACCESS_TO_READ);
    NNT_AUTO(DIR) folder = opendir(plugin_dir);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_type == DT_LNK && strstr(entry->d_name, ".so"))
            allow(rules, dirfd(folder), entry->d_name, ACCESS_TO_READ);
    }
}

static void allow_library_path(int rules)
{
    const char *list = getenv("LD_LIBRARY_PATH");
    NNT_AUTO_FREE char *copy = list ? nnt_strdup(list) : NULL;
    for (char *rest = copy; rest;)
        allow(rules, AT_FDCWD, strsep(&rest, ":"), ACCESS_TO_READ);
}

int nnt_sandbox_limit_files(const char *plugin_dir, const char *swap_dir, nnt_error *err)
{
    uint64_t handled = ACCESS_OF_VERSION_1;
    if (landlock_version() >= VERSION_WITH_TRUNCATE)
        handled |= ACCESS_TRUNCATE;
    struct landlock_ruleset_attr ruleset = {.handled_access_fs = handled};
    NNT_AUTO_CLOSE int rules =
        (int)syscall(SYS_landlock_create_ruleset, &ruleset, sizeof ruleset, 0);
    if (rules < 0)
        return nnt_fail_errno(err, "cannot limit the runner's files");

    for (size_t i = 0; i < NNT_COUNT(readable); i++)
        allow(rules, AT_FDCWD, readable[i], ACCESS_TO_READ);
    allow_library_path(rules);
    if (plugin_dir)
        allow_plugins(rules, plugin_dir);
    if (swap_dir)
        allow(rules, AT_FDCWD, swap_dir, ACCESS_TO_SWAP & handled);

    if (syscall(SYS_landlock_restrict_self, rules, 0) < 0)
        return nnt_fail_errno(err, "cannot limit the runner's files");
    return 0;
}

static bool holds(const char *folder, const char *path)
{
    if (!folder)
        return false;
    size_t length = strlen(folder);
    return strncmp(folder, path, length) == 0 && (path[length] == '/' || !path[length]);
}

const char *nnt_sandbox_open_folder_above(const char *path, const char *plugin_dir,
                                          const char *swap_dir)
{
    for (size_t i = 0; i < NNT_COUNT(readable); i++) {
        if (holds(readable[i], path))
            return readable[i];
    }
    if (holds(plugin_dir, path))
        return plugin_dir;
    return holds(swap_dir, path) ? swap_dir : NULL;
}

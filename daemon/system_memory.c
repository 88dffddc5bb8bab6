/* Reads the kernel's figures. libuv 1.44 knows neither cgroup v2 nor MemAvailable. */
#include "daemon/system_memory.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/parse.h"

NNT_DEFINE_AUTO(FILE, fclose)

enum {
    MARGIN_DIVISOR = 10,
    LEAST_MARGIN_BYTES = 8 << 20,
};

typedef struct {
    char text[PATH_MAX];
} line;

/* Finds the first line that contains `key`, and gives what follows that. */
static bool read_after(const char *folder, const char *name, const char *key, line *rest)
{
    NNT_AUTO_FREE char *path = nnt_format("%s/%s", folder, name);
    NNT_AUTO(FILE) file = path ? fopen(path, "re") : NULL;
    line whole;
    while (file && fgets(whole.text, sizeof whole.text, file)) {
        const char *found = strstr(whole.text, key);
        if (!found)
            continue;
        found += strlen(key);
        snprintf(rest->text, sizeof rest->text, "%.*s", (int)strcspn(found, "\n"), found);
        return true;
    }
    return false;
}

typedef struct {
    const char *key; /* In /proc/self/cgroup. */
    const char *mount;
    const char *limit_file;
} hierarchy;

/* A group is also bound by the limits of those above it. */
static void apply_cgroup_limits(const char *root, const hierarchy *version, uint64_t *size_bytes)
{
    line group;
    if (!read_after(root, "proc/self/cgroup", version->key, &group))
        return;
    for (char *end = strchr(group.text, '\0'); end; end = strrchr(group.text, '/')) {
        *end = '\0';
        NNT_AUTO_FREE char *folder = nnt_format("%s%s%s", root, version->mount, group.text);
        line limit;
        uint64_t limit_bytes;
        if (folder && read_after(folder, version->limit_file, "", &limit) &&
            nnt_parse_u64(limit.text, &limit_bytes) && limit_bytes < *size_bytes)
            *size_bytes = limit_bytes;
    }
}

int nnt_default_allowance(const char *root, uint64_t *size_bytes, nnt_error *err)
{
    static const hierarchy versions[] = {
        {"0::", "/sys/fs/cgroup", "memory.max"},
        {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes"},
    };
    line available;
    uint64_t whole_bytes;
    if (!read_after(root, "proc/meminfo", "MemAvailable:", &available) ||
        !nnt_parse_size(available.text + strspn(available.text, " "), &whole_bytes))
        return nnt_fail(err, -ENODATA, "/proc/meminfo gives no MemAvailable; set --memory");
    for (size_t i = 0; i < NNT_COUNT(versions); i++)
        apply_cgroup_limits(root, &versions[i], &whole_bytes);

    uint64_t margin_bytes = whole_bytes / MARGIN_DIVISOR;
    if (margin_bytes < LEAST_MARGIN_BYTES)
        margin_bytes = LEAST_MARGIN_BYTES;
    if (whole_bytes <= margin_bytes)
        return nnt_fail(err, -ENOMEM, "too little memory is available for runners; set --memory");
    *size_bytes = whole_bytes - margin_bytes;
    return 0;
}

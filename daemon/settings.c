/* The table of settings, with a parser for each kind of value. */
#include "daemon/settings.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/io.h"
#include "base/parse.h"
#include "daemon/bounds.h"

static int refuse(const char *expected, const char *text, nnt_error *err)
{
    return nnt_fail(err, -EINVAL, "expected %s, got \"%s\"", expected, text);
}

static int parse_path(const char *text, void *field, nnt_error *err)
{
    char **path = field;
    if (!*text)
        return nnt_fail(err, -EINVAL, "the path is empty");
    free(*path);
    *path = nnt_strdup(text);
    return *path ? 0 : nnt_fail_memory(err);
}

static int parse_existing_path(const char *text, void *field, nnt_error *err)
{
    NNT_AUTO_FREE char *absolute = realpath(text, NULL);
    if (!absolute)
        return nnt_fail_errno(err, "cannot use %s", text);
    return parse_path(absolute, field, err);
}

static int parse_writable_folder(const char *text, void *field, nnt_error *err)
{
    NNT_TRY(parse_existing_path(text, field, err));
    NNT_AUTO_CLOSE int folder = open(text, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || access(text, W_OK | X_OK) < 0)
        return nnt_fail_errno(err, "cannot use %s", text);
    return 0;
}

static int parse_count(const char *text, uint32_t most, uint32_t *count, nnt_error *err)
{
    uint64_t value;
    if (!nnt_parse_u64(text, &value) || value < 1 || value > most)
        return nnt_fail(err, -EINVAL, "expected a number from 1 to %u, got \"%s\"", most, text);
    *count = (uint32_t)value;
    return 0;
}

static int parse_threads(const char *text, void *field, nnt_error *err)
{
    return parse_count(text, NNT_MAX_THREADS, field, err);
}

static bool means_no_limit(const char *text)
{
    return strcasecmp(text, "none") == 0 || strcmp(text, "0") == 0;
}

static int parse_connections(const char *text, void *field, nnt_error *err)
{
    *(uint32_t *)field = 0;
    return means_no_limit(text) ? 0 : parse_count(text, NNT_MAX_CONNECTIONS, field, err);
}

static int parse_size(const char *text, void *field, nnt_error *err)
{
    return nnt_parse_size(text, field) ? 0 : refuse(NNT_SIZE_EXPECTED, text, err);
}

static int parse_quota(const char *text, void *field, nnt_error *err)
{
    *(uint64_t *)field = 0;
    if (means_no_limit(text) || nnt_parse_size(text, field))
        return 0;
    return refuse(NNT_SIZE_EXPECTED ", or none", text, err);
}

static bool is_number_within(const char *text, double least, double most, double *value)
{
    return nnt_parse_double(text, value) && *value >= least && *value <= most;
}

static int parse_seconds(const char *text, void *field, nnt_error *err)
{
    double seconds;
    if (!is_number_within(text, 0, UINT32_MAX, &seconds))
        return refuse("a number of seconds", text, err);
    *(uint64_t *)field = (uint64_t)ceil(seconds * 1000);
    return 0;
}

static int parse_interval(const char *text, void *field, nnt_error *err)
{
    NNT_TRY(parse_seconds(text, field, err));
    return *(uint64_t *)field ? 0 : refuse("a number of seconds above 0", text, err);
}

static int parse_percent(const char *text, void *field, nnt_error *err)
{
    return is_number_within(text, 0, 100, field) ? 0 : refuse("a number from 0 to 100", text, err);
}

static int parse_celsius(const char *text, void *field, nnt_error *err)
{
    if (is_number_within(text, 0, 150, field))
        return 0;
    return refuse("degrees Celsius, from 0 to 150", text, err);
}

static int parse_switch(const char *text, void *field, nnt_error *err)
{
    return nnt_parse_bool(text, field) ? 0 : refuse("yes or no", text, err);
}

static int parse_mode(const char *text, void *field, nnt_error *err)
{
    char *end;
    unsigned long mode = strtoul(text, &end, 8);
    if (*end || mode > 0777 || (mode & 0600) != 0600)
        return refuse("an octal mode such as 0600, 0660 or 0666", text, err);
    *(uint32_t *)field = (uint32_t)mode;
    return 0;
}

#define AT(field) offsetof(nnt_config, field)

const nnt_daemon_setting nnt_daemon_settings[] = {
    {"socket", "PATH", parse_path, AT(socket), NULL,
     "listen here (default: $XDG_STATE_HOME/nnt/socket)"},
    {"socket-mode", "OCTAL", parse_mode, AT(socket_mode), "0600",
     "who may connect (default: 0600, this user alone)"},
    {"state-dir", "DIR", parse_path, AT(state_dir), NULL,
     "keep everything here (default: $XDG_STATE_HOME/nnt)"},
    {"plugin-dir", "DIR", parse_existing_path, AT(plugin_dir), NULL,
     "load custom layers and optimizers from here (default: none)"},
    {"swap-dir", "DIR", parse_writable_folder, AT(swap_dir), NULL,
     "swap to unlinked files here (default: swap in the state folder)"},
    {"memory", "SIZE", parse_size, AT(memory_bytes), NULL,
     "memory for all jobs together (default: most of what is available)"},
    {"threads", "N", parse_threads, AT(threads), NULL,
     "threads for a job that names none (default: usable CPUs)"},
    {"idle-exit", "SECONDS", parse_seconds, AT(idle_exit_ms), NULL,
     "exit after this long without clients or runs (default: never)"},

    {"user-disk", "SIZE", parse_quota, AT(user_disk_bytes), NULL,
     "what each user may store (default: none, no quota)"},
    {"user-memory", "SIZE", parse_quota, AT(user_memory_bytes), NULL,
     "memory for each user's jobs together (default: none, no quota)"},
    {"user-connections", "N", parse_connections, AT(user_connections), NULL,
     "connections of each user (default: none, no quota)"},

    {"daily-writes", "SIZE", parse_quota, AT(daily_write_bytes), "1G",
     "what background work may write in a day, or none (default: 1G)"},
    {"on-battery", "yes|no", parse_switch, AT(on_battery), NULL,
     "do background work on battery too (default: no)"},
    {"max-temperature", "CELSIUS", parse_celsius, AT(max_celsius), NULL,
     "pause background work above this (default: 0, each zone's trip points)"},
    {"max-memory-pressure", "PERCENT", parse_percent, AT(max_memory_pressure), "10",
     "pause it while programs stall on memory for more of the time (default: 10)"},
    {"max-cpu-load", "PERCENT", parse_percent, AT(max_cpu_load), "60",
     "pause it while other programs use more of all CPUs (default: 60)"},
    {"poll-interval", "SECONDS", parse_interval, AT(poll_ms), "2",
     "read those conditions this often (default: 2)"},
    {"sysfs-dir", "DIR", parse_path, AT(sysfs_dir), "/sys",
     "read power and heat here (default: /sys)"},
    {"proc-dir", "DIR", parse_path, AT(proc_dir), "/proc",
     "read load and memory pressure here (default: /proc)"},
};

const size_t nnt_n_daemon_settings = NNT_COUNT(nnt_daemon_settings);

int nnt_daemon_setting_apply(const nnt_daemon_setting *setting, const char *text,
                             nnt_config *config, nnt_error *err)
{
    return setting->parse(text, (char *)config + setting->offset, err);
}

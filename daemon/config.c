/* Reads the options. One table serves both the command line and the file. */
#include "daemon/config.h"

#include <fcntl.h>
#include <ini.h>
#include <math.h>
#include <popt.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/io.h"
#include "base/parse.h"
#include "base/paths.h"
#include "base/suggest.h"
#include "daemon/bounds.h"
#include "daemon/system_memory.h"

NNT_DEFINE_AUTO(FILE, fclose)

static int set_path(char **path, const char *value, nnt_error *err)
{
    if (!*value)
        return nnt_fail(err, -EINVAL, "the path is empty");
    free(*path);
    *path = nnt_strdup(value);
    return *path ? 0 : nnt_fail_memory(err);
}

static int set_socket(nnt_config *config, const char *value, nnt_error *err)
{
    return set_path(&config->socket, value, err);
}

static int set_state_dir(nnt_config *config, const char *value, nnt_error *err)
{
    return set_path(&config->state_dir, value, err);
}

static int set_existing_folder(char **path, const char *value, nnt_error *err)
{
    NNT_AUTO_FREE char *absolute = realpath(value, NULL);
    if (!absolute)
        return nnt_fail_errno(err, "cannot use %s", value);
    return set_path(path, absolute, err);
}

static int set_plugin_dir(nnt_config *config, const char *value, nnt_error *err)
{
    return set_existing_folder(&config->plugin_dir, value, err);
}

static int set_swap_dir(nnt_config *config, const char *value, nnt_error *err)
{
    NNT_TRY(set_existing_folder(&config->swap_dir, value, err));
    NNT_AUTO_CLOSE int folder = open(value, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || access(value, W_OK | X_OK) < 0)
        return nnt_fail_errno(err, "cannot use %s", value);
    return 0;
}

static int set_threads(nnt_config *config, const char *value, nnt_error *err)
{
    uint64_t threads;
    if (!nnt_parse_u64(value, &threads) || threads < 1 || threads > NNT_MAX_THREADS)
        return nnt_fail(err, -EINVAL, "expected a number from 1 to %d, got \"%s\"", NNT_MAX_THREADS,
                        value);
    config->threads = (uint32_t)threads;
    return 0;
}

static int set_memory(nnt_config *config, const char *value, nnt_error *err)
{
    if (!nnt_parse_size(value, &config->memory_bytes))
        return nnt_fail(err, -EINVAL, "expected " NNT_SIZE_EXPECTED ", got \"%s\"", value);
    return 0;
}

static int set_idle_exit(nnt_config *config, const char *value, nnt_error *err)
{
    double seconds;
    if (!nnt_parse_double(value, &seconds) || seconds < 0 || seconds > UINT32_MAX)
        return nnt_fail(err, -EINVAL, "expected a number of seconds, got \"%s\"", value);
    config->idle_exit_ms = (uint64_t)ceil(seconds * 1000);
    return 0;
}

static const struct {
    const char *name;
    const char *argument;
    const char *help;
    int (*set)(nnt_config *config, const char *value, nnt_error *err);
} settings[] = {
    {"socket", "PATH", "listen here (default: $XDG_STATE_HOME/nnt/socket)", set_socket},
    {"state-dir", "DIR", "keep everything here (default: $XDG_STATE_HOME/nnt)", set_state_dir},
    {"plugin-dir", "DIR", "load custom layers and optimizers from here (default: none)",
     set_plugin_dir},
    {"swap-dir", "DIR", "swap to unlinked files here (default: swap in the state folder)",
     set_swap_dir},
    {"memory", "SIZE", "memory for all jobs together (default: most of what is available)",
     set_memory},
    {"threads", "N", "threads for a job that names none (default: usable CPUs)", set_threads},
    {"idle-exit", "SECONDS", "exit after this long without clients or runs (default: never)",
     set_idle_exit},
};

/* What the command line gives, by position: each setting, and then the file. */
enum {
    CONFIG_FILE = NNT_COUNT(settings),
    N_ARGUMENTS,
};

static int read_arguments(poptContext context, char **values, nnt_error *err)
{
    int rc;
    while ((rc = poptGetNextOpt(context)) > 0) {
        free(values[rc - 1]);
        values[rc - 1] = poptGetOptArg(context);
    }
    if (rc < -1)
        return nnt_fail(err, -EINVAL, "%s: %s; see nntd --help", poptBadOption(context, 0),
                        poptStrerror(rc));
    if (poptPeekArg(context))
        return nnt_fail(err, -EINVAL, "unexpected argument \"%s\"; see nntd --help",
                        poptPeekArg(context));
    return 0;
}

static int read_command_line(nnt_config *config, int argc, const char **argv, char **values,
                             nnt_error *err)
{
    int version = 0;
    struct poptOption options[] = {
        [CONFIG_FILE] = {"config", 0, POPT_ARG_STRING, NULL, CONFIG_FILE + 1,
                         "read the options above from an INI file first", "FILE"},
        {"version", 0, POPT_ARG_NONE, &version, 0, "print the version", NULL},
        POPT_AUTOHELP POPT_TABLEEND,
    };
    for (int i = 0; i < CONFIG_FILE; i++) {
        options[i] = (struct poptOption){
            .longName = settings[i].name,
            .argInfo = POPT_ARG_STRING,
            .val = i + 1,
            .descrip = settings[i].help,
            .argDescrip = settings[i].argument,
        };
    }
    poptContext context = poptGetContext("nntd", argc, argv, options, 0);
    if (!context)
        return nnt_fail_memory(err);
    int rc = read_arguments(context, values, err);
    poptFreeContext(context);
    config->show_version = version;
    return rc;
}

static int set_key(nnt_config *config, const char *section, const char *key, const char *value,
                   nnt_error *err)
{
    if (*section)
        return nnt_fail(err, -EINVAL, "\"%s\" is in [%s], but this file has no sections", key,
                        section);
    nnt_suggestion suggestion = {.word = key};
    for (size_t i = 0; i < NNT_COUNT(settings); i++) {
        if (strcmp(settings[i].name, key) == 0) {
            int rc = settings[i].set(config, value, err);
            return rc < 0 ? nnt_fail_within(err, rc, "%s", key) : 0;
        }
        nnt_suggestion_offer(&suggestion, settings[i].name);
    }
    return nnt_fail(err, -EINVAL, "unknown key \"%s\"%s", key, suggestion.hint);
}

typedef struct {
    nnt_config *config;
    nnt_error *err;
} file_reader;

static int on_key(void *context, const char *section, const char *key, const char *value)
{
    file_reader *reader = context;
    return set_key(reader->config, section, key, value, reader->err) == 0;
}

static int read_file(nnt_config *config, const char *path, nnt_error *err)
{
    ini_max_line = 8192;
    ini_allow_multiline = false;
    ini_stop_on_first_error = true;

    nnt_error_set(err, -EINVAL, "expected KEY = VALUE");
    NNT_AUTO(FILE) file = fopen(path, "re");
    if (!file)
        return nnt_fail_errno(err, "cannot read %s", path);
    int line = ini_parse_file(file, on_key, &(file_reader){config, err});
    if (line < 0 || ferror(file))
        return nnt_fail_errno(err, "cannot read %s", path);
    return line ? nnt_fail_within(err, -EINVAL, "%s:%d", path, line) : 0;
}

static uint32_t usable_cpus(void)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) < 0)
        return 1;
    return (uint32_t)nnt_min((size_t)CPU_COUNT(&cpus), NNT_MAX_THREADS);
}

static int fill_defaults(nnt_config *config, nnt_error *err)
{
    if (!config->threads)
        config->threads = usable_cpus();
    if (!config->memory_bytes)
        NNT_TRY(nnt_default_allowance("", &config->memory_bytes, err));
    if (!config->state_dir)
        NNT_TRY(nnt_user_state_dir(&config->state_dir, err));
    config->socket_is_default = !config->socket;
    return config->socket ? 0 : nnt_user_socket(&config->socket, err);
}

static int apply(nnt_config *config, char **values, nnt_error *err)
{
    if (values[CONFIG_FILE])
        NNT_TRY(read_file(config, values[CONFIG_FILE], err));
    for (size_t i = 0; i < NNT_COUNT(settings); i++) {
        int rc = values[i] ? settings[i].set(config, values[i], err) : 0;
        if (rc < 0)
            return nnt_fail_within(err, rc, "--%s", settings[i].name);
    }
    return fill_defaults(config, err);
}

int nnt_config_read(nnt_config *config, int argc, const char **argv, nnt_error *err)
{
    char *values[N_ARGUMENTS] = {0};
    int rc = read_command_line(config, argc, argv, values, err);
    if (rc == 0 && !config->show_version)
        rc = apply(config, values, err);
    for (size_t i = 0; i < N_ARGUMENTS; i++)
        free(values[i]);
    return rc;
}

void nnt_config_clear(nnt_config *config)
{
    free(config->socket);
    free(config->state_dir);
    free(config->plugin_dir);
    free(config->swap_dir);
}

/* Gathers the settings: their defaults, then the file, then the command line. */
#include "daemon/config.h"

#include <ctype.h>
#include <ini.h>
#include <popt.h>
#include <sched.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/paths.h"
#include "base/suggest.h"
#include "daemon/bounds.h"
#include "daemon/settings.h"
#include "daemon/system_memory.h"

NNT_DEFINE_AUTO(FILE, fclose)

/* What the command line gives, by position: each setting, and then the file. */
#define CONFIG_FILE nnt_n_daemon_settings
#define N_ARGUMENTS (CONFIG_FILE + 1)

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
    const struct poptOption others[] = {
        {"config", 0, POPT_ARG_STRING, NULL, (int)CONFIG_FILE + 1,
         "read the options above from an INI file first", "FILE"},
        {"version", 0, POPT_ARG_NONE, &version, 0, "print the version", NULL},
        POPT_AUTOHELP POPT_TABLEEND,
    };
    NNT_AUTO_FREE struct poptOption *options =
        nnt_calloc(nnt_n_daemon_settings + NNT_COUNT(others), sizeof *options);
    if (!options)
        return nnt_fail_memory(err);
    for (size_t i = 0; i < nnt_n_daemon_settings; i++) {
        options[i] = (struct poptOption){
            .longName = nnt_daemon_settings[i].name,
            .argInfo = POPT_ARG_STRING,
            .val = (int)i + 1,
            .descrip = nnt_daemon_settings[i].help,
            .argDescrip = nnt_daemon_settings[i].argument,
        };
    }
    memcpy(options + nnt_n_daemon_settings, others, sizeof others);

    poptContext context = poptGetContext("nntd", argc, argv, options, 0);
    if (!context)
        return nnt_fail_memory(err);
    int rc = read_arguments(context, values, err);
    poptFreeContext(context);
    config->show_version = version;
    return rc;
}

static bool key_matches(const char *key, const char *name)
{
    for (; *key && *name; key++, name++) {
        if ((*key == '_' ? '-' : tolower((unsigned char)*key)) != *name)
            return false;
    }
    return *key == *name;
}

static int set_unquoted(nnt_config *config, const nnt_daemon_setting *setting, const char *value,
                        nnt_error *err)
{
    if (*value != '"' && *value != '\'')
        return nnt_daemon_setting_apply(setting, value, config, err);
    size_t length = strlen(value);
    if (length < 2 || value[length - 1] != *value)
        return nnt_fail(err, -EINVAL, "the quote is not closed in %s", value);
    NNT_AUTO_FREE char *inside = nnt_format("%.*s", (int)length - 2, value + 1);
    return inside ? nnt_daemon_setting_apply(setting, inside, config, err) : nnt_fail_memory(err);
}

static int set_key(nnt_config *config, const char *section, const char *key, const char *value,
                   nnt_error *err)
{
    if (*section && strcasecmp(section, "nntd") != 0)
        return nnt_fail(err, -EINVAL, "\"%s\" is in [%s], but this file has no sections but [nntd]",
                        key, section);
    nnt_suggestion suggestion = {.word = key};
    for (size_t i = 0; i < nnt_n_daemon_settings; i++) {
        const nnt_daemon_setting *setting = &nnt_daemon_settings[i];
        if (key_matches(key, setting->name)) {
            int rc = set_unquoted(config, setting, value, err);
            return rc < 0 ? nnt_fail_within(err, rc, "%s", key) : 0;
        }
        nnt_suggestion_offer(&suggestion, setting->name);
    }
    return nnt_fail(err, -EINVAL, "unknown key \"%s\"%s", key, suggestion.hint);
}

typedef struct {
    nnt_config *config;
    nnt_error *err;
    FILE *file;
    int line;
    bool unreadable; /* The latest line. */
} file_reader;

/* inih would take a file with bare carriage returns for one line, perhaps one long comment. */
static char *read_line(char *text, int size, void *context)
{
    file_reader *reader = context;
    if (!fgets(text, size, reader->file))
        return NULL;
    reader->line++;
    const char *end = text + strcspn(text, "\r\n");
    reader->unreadable = end[strspn(end, "\r\n")] || (!*end && !feof(reader->file));
    return reader->unreadable ? NULL : text;
}

static int on_key(void *context, const char *section, const char *key, const char *value)
{
    file_reader *reader = context;
    return set_key(reader->config, section, key, value, reader->err) == 0;
}

static int read_file(nnt_config *config, const char *path, nnt_error *err)
{
    ini_max_line = 8192;
    ini_allow_multiline = false;
    ini_inline_comment_prefixes = (char *)";#";
    ini_stop_on_first_error = true;

    nnt_error_set(err, -EINVAL, "expected KEY = VALUE");
    NNT_AUTO(FILE) file = fopen(path, "re");
    if (!file)
        return nnt_fail_errno(err, "cannot read %s", path);
    file_reader reader = {.config = config, .err = err, .file = file};
    int line = ini_parse_stream(read_line, &reader, on_key, &reader);
    if (reader.unreadable)
        return nnt_fail(err, -EINVAL,
                        "%s:%d: expected UTF-8 lines of under 8 KiB that end in LF or CRLF", path,
                        reader.line);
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
    for (size_t i = 0; i < nnt_n_daemon_settings; i++) {
        const nnt_daemon_setting *setting = &nnt_daemon_settings[i];
        if (setting->fallback)
            NNT_TRY(nnt_daemon_setting_apply(setting, setting->fallback, config, err));
    }
    if (values[CONFIG_FILE])
        NNT_TRY(read_file(config, values[CONFIG_FILE], err));
    for (size_t i = 0; i < nnt_n_daemon_settings; i++) {
        const nnt_daemon_setting *setting = &nnt_daemon_settings[i];
        int rc = values[i] ? nnt_daemon_setting_apply(setting, values[i], config, err) : 0;
        if (rc < 0)
            return nnt_fail_within(err, rc, "--%s", setting->name);
    }
    return fill_defaults(config, err);
}

int nnt_config_read(nnt_config *config, int argc, const char **argv, nnt_error *err)
{
    NNT_AUTO_FREE char **values = nnt_calloc(N_ARGUMENTS, sizeof *values);
    if (!values)
        return nnt_fail_memory(err);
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
    free(config->sysfs_dir);
    free(config->proc_dir);
}

/* The daemon's settings by name. One table serves both the command line and the file. */
#pragma once

#include <stddef.h>

#include "daemon/config.h"

typedef struct {
    const char *name;
    const char *argument; /* What the help calls the value. */
    /* Checks the text and stores it in a field, whose type it knows. */
    int (*parse)(const char *text, void *field, nnt_error *err);
    size_t offset;        /* Of the field in nnt_config. */
    const char *fallback; /* The default as it would be typed; NULL if it is zero or worked out. */
    const char *help;
} nnt_daemon_setting;

extern const nnt_daemon_setting nnt_daemon_settings[];
extern const size_t nnt_n_daemon_settings;

int nnt_daemon_setting_apply(const nnt_daemon_setting *setting, const char *text,
                             nnt_config *config, nnt_error *err);

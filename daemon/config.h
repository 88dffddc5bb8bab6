/* nntd's options, from the command line and the configuration file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct {
    char *socket;
    bool socket_is_default; /* Then its folder is ours to create. */
    char *state_dir;
    char *plugin_dir; /* Absolute, or NULL for no plugins. */
    char *swap_dir;   /* Absolute, or NULL for a folder in the state folder. */
    uint32_t threads;
    uint64_t memory_bytes; /* The allowance of all runners together. */
    uint64_t idle_exit_ms; /* 0 for never. */
    bool show_version;
} nnt_config;

/* Fills a zeroed `config`, which must be cleared even after a failure. Wrong usage gives -EINVAL.
 * --help prints the help and exits. */
int nnt_config_read(nnt_config *config, int argc, const char **argv, nnt_error *err);

void nnt_config_clear(nnt_config *config);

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

    uint32_t socket_mode; /* Of a socket that the daemon makes itself. */

    /* For each user; 0 is no quota. */
    uint64_t user_disk_bytes;
    uint64_t user_memory_bytes;
    uint32_t user_connections;

    /* For background work. */
    uint64_t daily_write_bytes; /* 0 for no cap. */
    char *sysfs_dir;
    char *proc_dir;
    bool on_battery;            /* It may run there too. */
    double max_celsius;         /* 0 to go by each thermal zone's own trip points. */
    double max_memory_pressure; /* Percent of time stalled, over ten seconds. */
    double max_cpu_load;        /* Percent of all CPUs that other programs use; 100 for any. */
    uint64_t poll_ms;           /* How often those are read while background work exists. */
} nnt_config;

/* Fills a zeroed `config`, which must be cleared even after a failure. Wrong usage gives -EINVAL.
 * --help prints the help and exits. */
int nnt_config_read(nnt_config *config, int argc, const char **argv, nnt_error *err);

void nnt_config_clear(nnt_config *config);

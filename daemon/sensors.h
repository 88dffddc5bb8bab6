/* Reads the device's power, heat, memory pressure and CPU load from the kernel's files, and judges
 * them. What cannot be read is no obstacle. It blocks, and belongs to one thread at a time. */
#pragma once

#include "daemon/config.h"

typedef struct {
    uint64_t all;    /* Of every CPU, busy or not. */
    uint64_t others; /* Used by programs other than this one and its children. */
} nnt_cpu_ticks;

/* What one reading leaves for the next. Zero-initialise it. */
typedef struct {
    bool hot;
    bool short_of_memory;
    bool busy;
    bool has_ticks;
    nnt_cpu_ticks ticks;
} nnt_sensors;

/* The obstacle while there is only one reading of the CPU's counters, and so no load yet. */
extern const char nnt_sensors_measuring[];

/* Gives what keeps background work from running, as a static string, or NULL. */
const char *nnt_sensors_read(nnt_sensors *sensors, const nnt_config *config);

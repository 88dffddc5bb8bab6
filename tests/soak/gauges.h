/* What a daemon uses, seen from outside, and series of such figures. */
#pragma once

#include <stdbool.h>

#include "tests/support/daemon.h"

enum {
    SOAK_MAX_CHILDREN = 256
};

size_t soak_count_descriptors(pid_t pid);

bool soak_is_child(pid_t pid, pid_t parent);
size_t soak_list_children(pid_t pid, pid_t children[SOAK_MAX_CHILDREN]);
size_t soak_count_children(pid_t pid);

/* Whether it has a file open whose path ends with `suffix`. */
bool soak_has_open(pid_t pid, const char *suffix);

/* The entries of a folder within the state folder, and the disk that the files there take. */
size_t soak_count_files(const nnt_test_daemon *daemon, const char *folder);
double soak_disk_kib(const nnt_test_daemon *daemon, const char *folder);

typedef struct {
    double *values;
    size_t count;
} soak_series;

/* False if memory has run out. */
bool soak_series_add(soak_series *series, double value);

/* The value below which `share` of those from `begin` to before `end` lie. */
double soak_series_quantile(const soak_series *series, size_t begin, size_t end, double share);

/* Prints the median of each quarter, and the peak. The first quarter is for warming up: the series
 * is flat unless the last quarter's median is more than `slack` above the second's. */
bool soak_series_report(const soak_series *series, const char *name, double slack);

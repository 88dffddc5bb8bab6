/* Figures from /proc and from the state folder. */
#include "tests/soak/gauges.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/io.h"
#include "tests/support/test.h"

typedef struct {
    size_t count;
    double disk_kib;
    bool links_to_suffix;
} survey;

static bool links_to(int folder_fd, const char *name, const char *suffix)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(folder_fd, name, target, sizeof target);
    ssize_t wanted = (ssize_t)strlen(suffix);
    return length >= wanted && memcmp(target + length - wanted, suffix, (size_t)wanted) == 0;
}

/* Entries come and go meanwhile, and so may the folder. */
static survey survey_folder(const char *path, const char *suffix)
{
    survey found = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return found;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        found.count++;
        struct stat about;
        if (suffix)
            found.links_to_suffix |= links_to(dirfd(folder), entry->d_name, suffix);
        else if (fstatat(dirfd(folder), entry->d_name, &about, AT_SYMLINK_NOFOLLOW) == 0)
            found.disk_kib += (double)about.st_blocks / 2;
    }
    closedir(folder);
    return found;
}

static survey survey_descriptors(pid_t pid, const char *suffix)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    return survey_folder(path, suffix);
}

static survey survey_state(const nnt_test_daemon *daemon, const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", daemon->state_dir, folder);
    return survey_folder(path, NULL);
}

size_t soak_count_descriptors(pid_t pid)
{
    return survey_descriptors(pid, NULL).count;
}

bool soak_has_open(pid_t pid, const char *suffix)
{
    return survey_descriptors(pid, suffix).links_to_suffix;
}

size_t soak_count_files(const nnt_test_daemon *daemon, const char *folder)
{
    return survey_state(daemon, folder).count;
}

double soak_disk_kib(const nnt_test_daemon *daemon, const char *folder)
{
    return survey_state(daemon, folder).disk_kib;
}

bool soak_is_child(pid_t pid, pid_t parent)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    NNT_AUTO_CLOSE int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    if (length <= 0)
        return false;
    text[length] = 0;
    const char *after_name = strrchr(text, ')');
    return after_name && strtol(after_name + strlen(") S "), NULL, 10) == parent;
}

/* Not every kernel lists them in /proc/PID/task. */
size_t soak_list_children(pid_t pid, pid_t children[SOAK_MAX_CHILDREN])
{
    DIR *processes = opendir("/proc");
    assert_non_null(processes);
    size_t count = 0;
    for (const struct dirent *entry; count < SOAK_MAX_CHILDREN && (entry = readdir(processes));) {
        pid_t each = (pid_t)strtol(entry->d_name, NULL, 10);
        if (each > 0 && soak_is_child(each, pid))
            children[count++] = each;
    }
    closedir(processes);
    return count;
}

size_t soak_count_children(pid_t pid)
{
    pid_t children[SOAK_MAX_CHILDREN];
    return soak_list_children(pid, children);
}

bool soak_series_add(soak_series *series, double value)
{
    double *grown = nnt_realloc(series->values, series->count + 1, sizeof *grown);
    if (!grown)
        return false;
    series->values = grown;
    series->values[series->count++] = value;
    return true;
}

static int compare_values(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

double soak_series_quantile(const soak_series *series, size_t begin, size_t end, double share)
{
    assert_true(begin < end && end <= series->count);
    size_t count = end - begin;
    NNT_AUTO_FREE double *sorted = nnt_calloc(count, sizeof *sorted);
    assert_non_null(sorted);
    memcpy(sorted, series->values + begin, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_values);
    return sorted[(size_t)(share * (double)(count - 1))];
}

bool soak_series_report(const soak_series *series, const char *name, double slack)
{
    size_t count = series->count;
    double medians[4];
    for (size_t i = 0; i < 4; i++)
        medians[i] = soak_series_quantile(series, count * i / 4, count * (i + 1) / 4, 0.5);
    printf("%s by quarter: %.0f, %.0f, %.0f, %.0f; peak %.0f\n", name, medians[0], medians[1],
           medians[2], medians[3], soak_series_quantile(series, 0, count, 1));
    return medians[3] <= medians[1] + slack;
}

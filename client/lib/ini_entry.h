/* A key of an INI file that the client acts on itself, with where it was written. */
#pragma once

#include "base/error.h"
#include "base/region.h"
#include "proto/nnt.pb-c.h"

typedef struct {
    const char *section;
    const char *key; /* NULL, like the value, for the section's heading. */
    const char *value;
    const char *file; /* NULL if it was given as an option. */
    unsigned line;
} nnt_ini_entry;

/* `setting` is NULL for the heading. */
nnt_ini_entry nnt_ini_entry_of(const Nnt__Pb__Section *section, const Nnt__Pb__Setting *setting);

/* From an option of the form [SECTION.]KEY=VALUE. The text lives in `region`. */
int nnt_ini_entry_parse(const char *option, nnt_region *region, nnt_ini_entry *entry,
                        nnt_error *err);

/* Puts `model.ini:7: [train_set] path: ` before the message, and returns `code`. */
static inline int nnt_ini_entry_locate(const nnt_ini_entry *entry, int code, nnt_error *err)
{
    if (entry->key)
        nnt_error_prefix(err, "[%.200s] %.200s", entry->section, entry->key);
    else
        nnt_error_prefix(err, "[%.200s]", entry->section);
    if (entry->file)
        nnt_error_prefix(err, "%.300s:%u", entry->file, entry->line);
    return code;
}

#define nnt_ini_entry_fail(entry, err, ...)                                                        \
    nnt_ini_entry_locate((entry), nnt_fail((err), -EINVAL, __VA_ARGS__), (err))

/* `path`, taken as relative to `folder` unless it is absolute. NULL if memory ran out. */
char *nnt_path_in(nnt_region *region, const char *folder, const char *path);

/* The same for the working directory. */
int nnt_path_absolute(nnt_region *region, const char *path, char **absolute, nnt_error *err);

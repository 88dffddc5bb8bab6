/* Reads a model's INI file. It only finds the sections and keys: a runner interprets them. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/region.h"
#include "proto/nnt.pb-c.h"

/* Of a model with all its backbones, and so of each file. Repeats count. */
enum {
    NNT_DESCRIPTION_MAX_SECTIONS = 4096,
    NNT_DESCRIPTION_MAX_KEYS = 32 * NNT_DESCRIPTION_MAX_SECTIONS,
};

/* About lines that may not mean what their author thinks. Those that do not fit are dropped. */
typedef struct {
    size_t count;
    const char *texts[8];
} nnt_ini_warnings;

/* The description lives in `region`, as do the texts that are added to `warnings`. Repeats, letter
 * case and empty sections are kept. */
int nnt_description_read(const char *path, nnt_region *region, Nnt__Pb__Description **description,
                         nnt_ini_warnings *warnings, nnt_error *err);

/* Appends to a description's array of sections or settings, given by its address, whose capacity
 * is the next power of two. Returns false if memory ran out. */
bool nnt_description_append(nnt_region *region, void *array, size_t *count, void *item);

/* A copy in `region` that shares the original's strings, or NULL if memory ran out. */
Nnt__Pb__Description *nnt_description_copy(const Nnt__Pb__Description *description,
                                           nnt_region *region);

/* Whether a section of this name is not a layer. */
bool nnt_section_name_is_reserved(const char *name);

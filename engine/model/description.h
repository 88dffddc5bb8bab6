/* A model as its author wrote it: named sections of settings, not yet interpreted. */
#pragma once

#include <stdbool.h>

#include "base/alloc.h"
#include "base/error.h"
#include "base/region.h"

/* Where something was written. Without a file, it was given as an option. */
typedef struct {
    const char *file;
    unsigned line;
} nnt_origin;

typedef struct nnt_setting nnt_setting;
typedef struct nnt_section nnt_section;
typedef struct nnt_description nnt_description;

struct nnt_setting {
    const char *key;
    const char *value;
    nnt_origin origin;
    nnt_setting *next;
};

/* The bytes that nnt_network_new() takes. */
typedef struct {
    const void *data;
    size_t size_bytes;
} nnt_skeleton;

struct nnt_section {
    const char *name;
    nnt_origin origin;
    nnt_setting *settings;
    nnt_description *backbone; /* Owned: the sections of the file that its `backbone` key names. */
    nnt_skeleton network;      /* If that file is a network. It lives as long as the description. */
    nnt_section *next;
};

struct nnt_description {
    nnt_region region;
    nnt_section *sections;
    size_t n_sections;
};

enum {
    NNT_MAX_SECTIONS = 4096,
    NNT_MAX_SETTINGS = 128, /* In one section. */
    NNT_MAX_NAME_BYTES = 200,
    NNT_MAX_BACKBONE_DEPTH = 32,
};

nnt_description *nnt_description_new(void);
void nnt_description_free(nnt_description *description);
NNT_DEFINE_AUTO(nnt_description, nnt_description_free)

/* These two copy their text, and lower-case names and keys. A section that is named again is the
 * same section, and the last value of a key wins. */
int nnt_description_open(nnt_description *description, const char *name, nnt_origin origin,
                         nnt_section **out, nnt_error *err);
int nnt_description_set(nnt_description *description, nnt_section *section, const char *key,
                        const char *value, nnt_origin origin, nnt_error *err);

/* The description that takes a section's backbone, made on the first call. NULL if memory is out.
 */
nnt_description *nnt_section_backbone(nnt_section *section);

nnt_section *nnt_description_find(const nnt_description *description, const char *name);

/* `section` may be NULL. */
const nnt_setting *nnt_section_find(const nnt_section *section, const char *key);
void nnt_section_remove(nnt_section *section, const char *key);

/* Puts `model.ini:7: [fc1] unit: ` before the message and returns its code. `key` may be NULL, or
 * absent from the section. */
int nnt_section_locate(const nnt_section *section, const char *key, nnt_error *err);

#define nnt_section_fail(section, key, err, ...)                                                   \
    (nnt_error_set((err), -EINVAL, __VA_ARGS__), nnt_section_locate((section), (key), (err)),      \
     -EINVAL)

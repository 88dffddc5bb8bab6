/* Properties: tables that turn a section's text into the fields of a struct. */
#pragma once

#include <stddef.h>

#include "engine/graph/type.h"
#include "engine/model/description.h"

typedef struct nnt_property nnt_property;

/* A kind of value. `parse` gets text without brackets or blanks around its separators, which lasts
 * as long as `region` and which it may cut up. It returns 0, -EINVAL or -ENOMEM. */
typedef struct {
    const char *expected; /* "a whole number from 1" */
    int (*parse)(const nnt_property *property, char *text, nnt_region *region, void *field);
} nnt_value_kind;

/* Stands for the default of a key that has none. */
#define NNT_REQUIRED "(required)"

/* A table ends with a row of zeros. */
struct nnt_property {
    const char *key;
    const nnt_value_kind *kind;
    size_t offset;
    const char *fallback; /* The default as text, or NULL to leave the field alone. */
    const char *doc;
    const char *const *choices; /* For nnt_choice, ending with NULL. */
};

typedef struct {
    const char **items;
    size_t count;
} nnt_words;

typedef struct {
    nnt_shape *items;
    size_t count;
} nnt_shapes;

typedef struct {
    double *items;
    size_t count;
} nnt_reals;

extern const nnt_value_kind nnt_boolean;      /* bool */
extern const nnt_value_kind nnt_count;        /* size_t, from 1 */
extern const nnt_value_kind nnt_index;        /* size_t, from 0 */
extern const nnt_value_kind nnt_axis;         /* size_t, from 1 to 3 */
extern const nnt_value_kind nnt_count_pair;   /* size_t[2]; one number stands for both */
extern const nnt_value_kind nnt_real;         /* double */
extern const nnt_value_kind nnt_non_negative; /* double */
extern const nnt_value_kind nnt_fraction;     /* double, from 0 up to but not including 1 */
extern const nnt_value_kind nnt_unit_range;   /* double, from 0 to 1 */
extern const nnt_value_kind nnt_choice;       /* int or an enum: the place in `choices` */
extern const nnt_value_kind nnt_word;         /* const char *, in lower case */
extern const nnt_value_kind nnt_word_list;    /* nnt_words */
extern const nnt_value_kind nnt_weight_list;  /* nnt_reals, each from 0 */
extern const nnt_value_kind nnt_shape_list;   /* nnt_shapes, each C:H:W */
extern const nnt_value_kind nnt_padding_2d;   /* nnt_padding */

/* Reads up to `capacity` whole numbers from `least`. Returns how many, or -EINVAL. */
int nnt_parse_counts(char *text, const char *separator, size_t least, size_t *counts,
                     size_t capacity);

typedef struct {
    const nnt_property *table; /* May be NULL. */
    void *fields;
} nnt_property_group;

/* Fills the groups from `section`, which may be NULL. A key that is in no group is an error. */
int nnt_properties_read(const nnt_section *section, const nnt_property_group *groups,
                        size_t n_groups, nnt_region *region, nnt_error *err);

/* Fails, naming the nearest key or all of them, unless `key` is in a group. */
int nnt_property_check_key(const nnt_section *section, const char *key,
                           const nnt_property_group *groups, size_t n_groups, nnt_error *err);

/* Reads one key and ignores the others, for a `type` that decides which tables apply. */
int nnt_property_read(const nnt_section *section, const nnt_property *property, void *fields,
                      nnt_region *region, nnt_error *err);

/* Finds `word` among the names that `name_at` gives before its first NULL, and returns its place.
 * Otherwise fails, saying what `key` allows. */
int nnt_property_choose(const nnt_section *section, const char *key, const char *word,
                        const char *(*name_at)(size_t index), nnt_error *err);

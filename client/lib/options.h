/* Reads a call's "key=value" words by a table. */
#pragma once

#include <nnt/nnt.h>

#include "base/error.h"

/* Stores the value and returns NULL, or returns what it expected instead. */
typedef const char *nnt_option_parser(const char *text, void *value);

nnt_option_parser nnt_option_text; /* A `const char *` into the word. */
nnt_option_parser nnt_option_bool;
nnt_option_parser nnt_option_u64;
nnt_option_parser nnt_option_positive_u64;
nnt_option_parser nnt_option_positive_u32;
nnt_option_parser nnt_option_scale; /* A float that is not zero. */
nnt_option_parser nnt_option_size;  /* A uint64_t of bytes. */

/* A table ends with a zeroed row. */
typedef struct {
    const char *key;
    nnt_option_parser *parse;
    void *value;
    int *given; /* If not NULL, set when the option is present. */
} nnt_option;

/* The words that a table does not know, which a runner judges. Zero-initialise it. */
typedef struct {
    char **words;
    size_t count;
    size_t capacity;
} nnt_settings;

void nnt_settings_clear(nnt_settings *settings);

#define NNT_AUTO_SETTINGS __attribute__((cleanup(nnt_settings_clear))) nnt_settings

/* With `others` NULL, an unknown key is an error. */
int nnt_options_parse(nnt_options options, const nnt_option *table, nnt_settings *others,
                      nnt_error *err);

/* A runner knows nothing of `table`. If its error `code` names a setting that looks like a mistyped
 * option, this adds the suggestion. Returns `code`. */
int nnt_settings_explain(const nnt_settings *settings, const nnt_option *table, int code,
                         nnt_error *err);

/* Gives class numbers to the names that a reader meets. */
#pragma once

#include "client/lib/data/source.h"

enum {
    NNT_CLASSES_MAX = 65536,
    NNT_CLASS_NAME_MAX_BYTES = 255,
};

typedef struct nnt_classes nnt_classes;

/* Starts from the classes that `options` know or list. If they list any, no others may come. */
int nnt_classes_new(const nnt_source_options *options, nnt_classes **classes, nnt_error *err);
void nnt_classes_free(nnt_classes *classes);
NNT_DEFINE_AUTO(nnt_classes, nnt_classes_free)

/* Notes a name, which may have come before, also with its accents encoded in another way. The
 * caller adds the place to an error. */
int nnt_classes_add(nnt_classes *classes, const char *name, nnt_error *err);

/* Numbers the new names after the others, in natural order ("2" before "10"), so that the order of
 * rows or files does not matter. Sets `out->classes`, which lasts as long as `classes`. */
void nnt_classes_settle(nnt_classes *classes, Nnt__Pb__Preprocessing *out);

/* After that: a name's number, or -1 if it was never added. */
int32_t nnt_classes_number(const nnt_classes *classes, const char *name);

/* Opens a source as a user names it, so that each of the user's options applies or is refused. */
#pragma once

#include "client/lib/data/source.h"

/* As nnt_source_open(). Besides, `labels` may name a table's columns, and arrays take classes. */
int nnt_source_open_users(const char *name, const nnt_source_options *options, nnt_source **source,
                          nnt_error *err);

/* Refuses images where `options` know a table, and the reverse, unless they give a scale. Images
 * would be resized to fit any model, and pixels in a table are on another scale. */
int nnt_source_check_kind(const nnt_source *source, const nnt_source_options *options,
                          nnt_error *err);

/* The key of some option that `reading` has, or NULL. */
const char *nnt_reading_any(const nnt_reading *reading);

/* Likewise, of those that ask for standardisation. */
const char *nnt_reading_standardising(const nnt_reading *reading);

/* What a model's `known` settles for data that is to train it. Classes that the user lists replace
 * the model's, as a new task needs. The result may point to `copy`. */
const Nnt__Pb__Preprocessing *nnt_reading_inherit(const nnt_reading *reading,
                                                  const Nnt__Pb__Preprocessing *known,
                                                  Nnt__Pb__Preprocessing *copy);

/* The names of classes, for sources that have no preprocessing of their own. */
#pragma once

#include "client/lib/data/source.h"

/* If the first label is an array of strings, or the classes option names its numbers, replaces
 * `*source` by one whose preprocessing has those names. */
int nnt_source_name_classes(nnt_source **source, const nnt_source_options *options, nnt_error *err);

/* An array without an axis for samples. */
#pragma once

#include "client/lib/data/source.h"

/* If the whole of a source of one field has the port's shape, replaces `*source` by one that gives
 * it as a single sample. */
int nnt_source_fold_to_port(nnt_source **source, const nnt_port_info *port, nnt_error *err);

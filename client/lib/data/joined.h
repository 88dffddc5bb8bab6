/* A look inside a source that joins others. */
#pragma once

#include "client/lib/data/source.h"

/* The source that reads that field itself: a part, or `source` if it joins none. */
nnt_source *nnt_source_part_with(nnt_source *source, size_t field);

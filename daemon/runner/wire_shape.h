/* The engine's shapes from those in messages. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "engine/graph/type.h"

/* Refuses too many axes, no elements and too many. */
int nnt_shape_from_dims(const uint64_t *dims, size_t n_dims, nnt_shape *shape, nnt_error *err);

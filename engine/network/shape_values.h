/* Rearranges values: at once where they are known, and otherwise by ops. A known result lasts until
 * the next node. After a failure, each function returns a scalar. */
#pragma once

#include "engine/network/import_state.h"

/* The product of the lengths of the axes from `first` and below `end`. */
size_t nnt_shape_span(const nnt_shape *shape, size_t first, size_t end);

/* Adds a last axis, or fails if the length or the number of axes is out of range. */
void nnt_import_add_axis(nnt_import *im, nnt_shape *shape, int64_t length);

/* Makes `out` a known value, and returns its zeroed elements to fill. NULL after a failure. */
double *nnt_value_make(nnt_import *im, nnt_element element, nnt_shape shape, nnt_value *out);

nnt_value nnt_value_fill(nnt_import *im, nnt_element element, nnt_shape shape,
                         double element_value);
nnt_value nnt_value_reshape(nnt_import *im, const nnt_value *x, nnt_shape shape);

/* Output axis i is input axis axes[i]. */
nnt_value nnt_value_permute(nnt_import *im, const nnt_value *x, const size_t *axes);

/* `x` must broadcast to `shape`. */
nnt_value nnt_value_expand(nnt_import *im, const nnt_value *x, nnt_shape shape);

nnt_value nnt_value_concat(nnt_import *im, const nnt_value *parts, size_t count, size_t axis);

/* The given positions along an axis, which must be within it. */
nnt_value nnt_value_take(nnt_import *im, const nnt_value *x, size_t axis, const size_t *positions,
                         size_t count);

/* The same for positions that the program computes. Their axes take the place of `axis`. */
nnt_value nnt_value_look_up(nnt_import *im, const nnt_value *x, size_t axis, nnt_tensor *positions);

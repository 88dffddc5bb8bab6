/* The operators that make, retype and rearrange tensors. shape.c has their table. */
#pragma once

#include "engine/network/shape_values.h"

/* The shape whose lengths an input lists. */
nnt_shape nnt_import_shape(nnt_import *im, size_t input);

/* Checks a position along an axis. It counts from the end if it is negative. */
size_t nnt_import_index(nnt_import *im, double index, size_t length);

/* Sets output 0. */
void nnt_import_result(nnt_import *im, nnt_value value);

/* shape_axes.c */
void nnt_import_reshape(nnt_import *im);
void nnt_import_flatten(nnt_import *im);
void nnt_import_squeeze(nnt_import *im);
void nnt_import_unsqueeze(nnt_import *im);
void nnt_import_transpose(nnt_import *im);
void nnt_import_expand(nnt_import *im);
void nnt_import_depth_to_space(nnt_import *im);
void nnt_import_space_to_depth(nnt_import *im);

/* shape_parts.c */
void nnt_import_concat(nnt_import *im);
void nnt_import_split(nnt_import *im);
void nnt_import_slice(nnt_import *im);
void nnt_import_tile(nnt_import *im);
void nnt_import_pad(nnt_import *im);
void nnt_import_trilu(nnt_import *im);

/* shape_gather.c */
void nnt_import_gather(nnt_import *im);
void nnt_import_gather_elements(nnt_import *im);
void nnt_import_gather_nd(nnt_import *im);

/* shape_scatter.c */
void nnt_import_scatter_nd(nnt_import *im);

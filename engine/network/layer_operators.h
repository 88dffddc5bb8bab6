/* The functions behind the table of operators that networks use as layers. */
#pragma once

#include "engine/network/import.h"
#include "engine/ops/recurrence.h"
#include "engine/ops/window.h"

/* layer_checks.c */

/* Whether an input is left out or has this shape. If not, it fails, calling the input `what`. */
bool nnt_import_check_shape(nnt_import *im, size_t input, const char *what, nnt_shape shape);

/* The place of a string attribute among `names`, which end with NULL. The first is the default, and
 * is also returned after refusing any other. */
size_t nnt_import_choice(nnt_import *im, const char *name, const char *const *names);

/* Refuses an integer attribute unless it has its default. */
void nnt_import_require(nnt_import *im, const char *name, int64_t value);

/* Whether an input is known to hold nothing but `value`. */
bool nnt_import_is_all(nnt_import *im, size_t input, double value);

/* layer_window.c. Signals [N,C,W] count as images of height 1. */

typedef enum {
    NNT_AUTO_PAD_NOT_SET,
    NNT_AUTO_PAD_VALID,
    NNT_AUTO_PAD_SAME_UPPER, /* The odd one goes after the image. */
    NNT_AUTO_PAD_SAME_LOWER,
} nnt_auto_pad;

/* A node's window over its input 0. */
typedef struct {
    size_t axes; /* 1 or 2. */
    nnt_tensor *images;
    nnt_window_spec spec; /* Its padding is explicit, and 0 under auto_pad. */
    nnt_auto_pad auto_pad;
} nnt_import_window;

/* The kernel's size comes from `filter` if there is one. Returns false after a failure. */
bool nnt_import_read_window(nnt_import *im, const nnt_shape *filter, nnt_import_window *out);

/* Reads an attribute with a size for each of the window's axes. Returns whether it is given. */
bool nnt_import_read_pair(nnt_import *im, const nnt_import_window *window, const char *name,
                          int64_t least, size_t pair[2]);

/* From the first tap to the last. */
uint64_t nnt_window_extent(const nnt_window_spec *spec, size_t axis);

/* Shares out an axis's padding as auto_pad says. */
void nnt_import_split_padding(nnt_import_window *window, size_t axis, uint64_t total);

/* Works out the padding that auto_pad asks for, for a window that slides over the images. */
void nnt_import_pad_window(nnt_import_window *window);

/* Input 0, [N,C,...], with four axes. Any other number after the channels become one row. */
nnt_tensor *nnt_import_as_images(nnt_import *im);

/* Sets output 0, with as many axes as input 0 had. */
void nnt_import_set_images(nnt_import *im, const nnt_import_window *window, nnt_tensor *images);

/* The operators. */

void nnt_import_mat_mul(nnt_import *im);
void nnt_import_gemm(nnt_import *im);
void nnt_import_einsum(nnt_import *im);
void nnt_import_conv(nnt_import *im);
void nnt_import_conv_transpose(nnt_import *im);
void nnt_import_max_pool(nnt_import *im);
void nnt_import_average_pool(nnt_import *im);
void nnt_import_global_max_pool(nnt_import *im);
void nnt_import_global_average_pool(nnt_import *im);
void nnt_import_batch_norm(nnt_import *im);
void nnt_import_instance_norm(nnt_import *im);
void nnt_import_group_norm(nnt_import *im);
void nnt_import_layer_norm(nnt_import *im);
void nnt_import_dropout(nnt_import *im);
void nnt_import_resize(nnt_import *im);
void nnt_import_recurrence(nnt_import *im); /* Its detail is an nnt_cell_kind. */

/* Brings in the files that a model's `backbone` keys name. */
#pragma once

#include "client/lib/description.h"

enum {
    NNT_BACKBONE_MAX_DEPTH = 16
};

/* `description` was read from `path`, or NULL. After each section that names a backbone, puts that
 * file's layer sections, one level deeper; a network's file is only noted in its section, to be
 * sent later. Relative names are in `folder`, at every level. */
int nnt_backbones_insert(Nnt__Pb__Description *description, const char *path, const char *folder,
                         nnt_region *region, nnt_ini_warnings *warnings, nnt_error *err);

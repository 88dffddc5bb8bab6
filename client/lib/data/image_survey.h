/* Counts the images under a folder, and checks that its sub-folders are classes. */
#pragma once

#include "client/lib/data/classes.h"

/* Adds the names of the sub-folders that hold images to `classes`, unless only inputs are read. */
int nnt_image_survey(const char *root, const nnt_source_options *options, nnt_classes *classes,
                     uint64_t *samples, nnt_error *err);

/* Reads a model's INI file. It only finds the sections and keys: a runner interprets them. */
#pragma once

#include "base/error.h"
#include "base/region.h"
#include "proto/nnt.pb-c.h"

/* The description lives in `region`. Repeats, letter case and empty sections are kept. */
int nnt_description_read(const char *path, nnt_region *region, Nnt__Pb__Description **description,
                         nnt_error *err);

/* What the requests about a model's variables share. For the store thread. */
#pragma once

#include "daemon/convert.h"

/* Fails with -ENOENT, suggesting a name, if the manifest has no such tensor. */
int nnt_manifest_find(const nnt_manifest *manifest, const char *name, const nnt_stored_tensor **out,
                      nnt_error *err);

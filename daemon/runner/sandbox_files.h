/* The part of the sandbox that limits files, with Landlock. Either folder may be NULL. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

bool nnt_sandbox_can_limit_files(void);
int nnt_sandbox_limit_files(const char *plugin_dir, const char *swap_dir, nnt_error *err);

/* The folder open to runners that holds the absolute `path`, or NULL. */
const char *nnt_sandbox_open_folder_above(const char *path, const char *plugin_dir,
                                          const char *swap_dir);

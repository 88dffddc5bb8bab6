/* Finds plugins, and dresses them as ordinary definitions of layers and optimizers. Where there is
 * no folder or no such file, each function succeeds and leaves `def` NULL. */
#pragma once

#include <nnt/plugin.h>

#include "engine/model/model.h"

int nnt_plugin_load_layer(nnt_model *model, nnt_layer *layer, nnt_error *err);
int nnt_plugin_load_optimizer(nnt_model *model, nnt_error *err);

/* The rest is shared by those two. */

/* Loads the plugin for the `type` of `section`, for the life of the process. */
int nnt_plugin_open(const char *plugin_dir, const nnt_section *section, const char *type,
                    const nnt_plugin **out, nnt_error *err);

/* Describes the keys as properties that fill an array of doubles at `offset`. */
void nnt_plugin_properties(const nnt_plugin_key *keys, size_t offset, nnt_property *properties);

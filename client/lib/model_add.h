/* Sends a description to the daemon, with the files that it names, to become a stored model. */
#pragma once

#include <nnt/nnt.h>

#include "client/lib/description.h"

typedef struct {
    nnt_region *region;
    Nnt__Pb__Description *description; /* In that region. Adding the model edits it. */
    const char *path;                  /* The file that it came from, or NULL. */
    nnt_ini_warnings warnings;         /* Of that file. Adding the model adds its backbones'. */
} nnt_model_draft;

/* Takes the options of nnt_model_add(). */
int nnt_model_add_draft(nnt_client *client, const char *name, nnt_model_draft *draft,
                        nnt_options options, nnt_model_info **model, nnt_error *err);

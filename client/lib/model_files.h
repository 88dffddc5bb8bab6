/* The files that a model's INI names for data and for saved weights. The daemon opens no client's
 * path, so it only keeps these keys, and the client checks them and acts on them. */
#pragma once

#include <stdbool.h>

#include "client/lib/ini_entry.h"
#include "client/lib/options.h"

typedef enum {
    NNT_TRAIN_SET,
    NNT_VALID_SET,
    NNT_TEST_SET,
    NNT_SETS,
} nnt_set;

/* An entry's value is NULL where no file is named. */
typedef struct {
    nnt_ini_entry sets[NNT_SETS];
    nnt_ini_entry save;
    nnt_ini_entry save_best;
    bool continues; /* continue_train */
} nnt_model_files;

/* Reads them from the description with the settings over it. Borrows from it and from `region`. */
int nnt_model_files_read(const Nnt__Pb__Description *description, const nnt_settings *settings,
                         nnt_region *region, nnt_model_files *files, nnt_error *err);

/* These two remove a save path that a setting turned off, since a runner takes no empty value. */
int nnt_model_files_prune_settings(const nnt_model_files *files, nnt_settings *settings,
                                   nnt_region *region, nnt_error *err);
void nnt_model_files_prune(const nnt_model_files *files, Nnt__Pb__Description *description);

/* Makes absolute those paths that are relative to the INI file, which is in `folder`. Where a
 * setting gives one of them, it is relative to the working directory. */
int nnt_model_files_anchor(Nnt__Pb__Description *description, nnt_settings *settings,
                           const char *folder, nnt_region *region, nnt_error *err);

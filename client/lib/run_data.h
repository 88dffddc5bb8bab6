/* The data of a training run or an evaluation: stored, generated, or sent for the occasion. */
#pragma once

#include "client/lib/data/user_files.h"
#include "client/lib/model_files.h"
#include "client/lib/upload.h"

/* One of data=, valid=, test= and guard=. */
typedef struct {
    const char *labels_key;
    const char *text;
    const char *labels;
    const nnt_ini_entry *origin; /* If the model names it, and not the caller. */
    Nnt__Pb__DataSource wire;
    nnt_source *file;
    nnt_dataset_info *stored;
    nnt_dataset_info *temporary;
} nnt_data_argument;

enum {
    NNT_DATA_ARGUMENT,
    NNT_VALID_ARGUMENT,
    NNT_TEST_ARGUMENT,
    NNT_GUARD_ARGUMENT,
    NNT_DATA_ARGUMENTS,
};

typedef struct {
    nnt_client *client;
    const char *model_name;
    nnt_model_info *model;
    nnt_model_files files;
    nnt_region region;
    float scale;
    nnt_reading reading;
    bool trains;
    Nnt__Pb__Preprocessing inherited;
    nnt_data_argument arguments[NNT_DATA_ARGUMENTS];
    nnt_settings settings;
    nnt_link link; /* Temporary datasets last as long as this, or as their run. */
} nnt_run_data;

nnt_run_data nnt_run_data_for(nnt_client *client, const char *model);
void nnt_run_data_clear(nnt_run_data *work);

/* Each falls back on the sets that the model names, and fails if that leaves no data. */
int nnt_run_data_choose_for_training(nnt_run_data *work, bool holds_out, nnt_error *err);
int nnt_run_data_choose_for_evaluation(nnt_run_data *work, nnt_error *err);

/* Opens `link`, and sends on it the arguments that are files, as temporary datasets. */
int nnt_run_data_send(nnt_run_data *work, nnt_error *err);

/* After sending. NULL for an argument that was not given. */
Nnt__Pb__DataSource *nnt_data_argument_wire(nnt_data_argument *argument);

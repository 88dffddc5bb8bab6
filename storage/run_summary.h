/* What a run's epochs come to, without reading them out. */
#pragma once

#include "storage/runs.h"

/* Figures that are unknown are NaN. */
typedef struct {
    nnt_blob request;
    uint64_t epochs; /* The last one that ended. */
    bool validated;  /* The figures are of validation, not of training. */
    double final_loss;
    double final_accuracy;
    double best_loss;
    double best_accuracy;
} nnt_stored_run_summary;

/* `run` came from the store, so its owner has been checked. */
int nnt_store_run_summarize(nnt_store *store, const nnt_stored_run *run, nnt_region *region,
                            nnt_stored_run_summary *out, nnt_error *err);

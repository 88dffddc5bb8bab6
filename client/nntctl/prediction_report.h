/* Shows predictions as they come: a line each, or all of them as one JSON list. */
#pragma once

#include "client/nntctl/json.h"

typedef struct ctl_scored_class ctl_scored_class;

typedef struct {
    size_t n_top;
    bool names_paths; /* Samples that have only numbers are told apart by their files. */
    json_t *list;     /* NULL for text. */
    ctl_scored_class *ranking;
    size_t capacity;
    bool ran_out_of_memory;
} ctl_prediction_report;

void ctl_prediction_report_clear(ctl_prediction_report *report);

/* An nnt_prediction_callback, whose context is a report. */
int ctl_report_prediction(void *context, const nnt_prediction *prediction);

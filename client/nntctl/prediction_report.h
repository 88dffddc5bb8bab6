/* Gathers predictions, as a line each or as one JSON list. */
#pragma once

#include <stdio.h>

#include "client/nntctl/json.h"

typedef struct ctl_scored_class ctl_scored_class;

typedef struct {
    size_t n_top;
    bool names_paths; /* Samples that have only numbers are told apart by their files. */
    json_t *list;     /* NULL for text. */
    FILE *lines;      /* Writes `text`. NULL for JSON. */
    char *text;
    size_t text_bytes;
    ctl_scored_class *ranking;
    size_t capacity;
    bool ran_out_of_memory;
} ctl_prediction_report;

int ctl_prediction_report_begin(ctl_prediction_report *report, bool is_json, nnt_error *err);

/* Prints the lines. */
void ctl_prediction_report_say(ctl_prediction_report *report);

void ctl_prediction_report_clear(ctl_prediction_report *report);

/* An nnt_prediction_callback, whose context is a report. */
int ctl_report_prediction(void *context, const nnt_prediction *prediction);

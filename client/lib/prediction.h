/* Says what a model's first output means: scores of classes, or values. */
#pragma once

#include "client/lib/data/source.h"

typedef struct {
    const nnt_model_info *model;
    const Nnt__Pb__Preprocessing *known; /* The weights', or NULL. */
    bool is_logits;
    bool from_plain_array; /* The samples came from .npy or IDX files. */
} nnt_output_meaning;

/* Fills in the scores and classes from `prediction->outputs[0]`. `room` is for as many scores as
 * that has values, and one more. */
void nnt_prediction_interpret(const nnt_output_meaning *meaning, float *room,
                              nnt_prediction *prediction);

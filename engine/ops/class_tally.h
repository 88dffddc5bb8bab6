/* Counts predictions against labels, class by class, as an evaluation goes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whoever runs the step provides the arrays. Only one thread counts at a time. */
typedef struct nnt_class_tally {
    size_t classes;
    uint64_t *support; /* These three have a count for each class. */
    uint64_t *predicted;
    uint64_t *correct;
    uint64_t *confusion; /* NULL, or a row of predictions for each class of label. */

    size_t row_width;   /* Of labels that are rows: `classes`, or 1 for the chance of class 1. */
    bool needs_one_hot; /* Only its labels can tell whether the model is a classifier. */
    bool refuted;       /* They told that it is none. */
} nnt_class_tally;

void nnt_class_tally_add(nnt_class_tally *tally, size_t wanted, size_t predicted);

/* Both arrays have `count` values, in rows. A row of labels that is all zeros is padding. */
void nnt_class_tally_add_rows(nnt_class_tally *tally, const float *scores, const float *labels,
                              size_t count);

/* Ops on the labels of logits. A label is a class number, or a row with a chance for each class. */
#pragma once

#include "engine/ops/op.h"

typedef struct {
    size_t slot; /* That they are read from. */
    size_t classes;
    const double *class_weights; /* NULL if all count alike. */
    float ignored;               /* The number that does not count. Nor does a row of zeros. */
    bool as_rows;
    bool of_first_output;
} nnt_labels_attrs;

/* (labels) -> [labels, 1]: how much each counts, scaled so that the mean over the whole batch is 1,
 * unless all are 0. A part of a batch reads the other parts' labels for that. A number that is no
 * class fails the step. */
extern const nnt_op_def nnt_op_label_weights;

/* (scores, labels): adds the labels that count to the step, and those that are predicted. The
 * scores of rows are the logits, and those of numbers are the `best` of nnt_op_class_scores. */
extern const nnt_op_def nnt_op_count_labels;

/* Fails unless `number` is one of the classes. */
int nnt_check_class_number(float number, size_t classes, nnt_error *err);

/* The place of the first of the highest scores. */
size_t nnt_highest_class(const float *scores, size_t classes);

/* The same, but a lone score is the chance of class 1 against class 0. */
size_t nnt_class_of_row(const float *scores, size_t count);

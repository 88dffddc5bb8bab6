/* An evaluation's figures for each class of the model's first output. */
#pragma once

#include "daemon/runner/task.h"
#include "engine/ops/class_tally.h"

/* The most that a tally and its message take, for the memory budget. */
uint64_t nnt_class_report_bytes(const nnt_model *model);

/* `*out` is NULL if the model cannot be a classifier, or has too many classes. */
int nnt_class_report_begin(const nnt_model *model, nnt_region *region, nnt_class_tally **out,
                           nnt_error *err);

/* Fills in `report`, which borrows from the tally and the task. False if there is none to give. */
bool nnt_class_report_describe(const nnt_task *task, const nnt_class_tally *tally,
                               Nnt__Pb__ClassReport *report);

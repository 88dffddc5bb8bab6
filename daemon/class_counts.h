/* Counts the samples of each class of a dataset, taking turns on the store thread. */
#pragma once

#include "daemon/call.h"
#include "storage/label_scan.h"

typedef struct {
    nnt_label_scan scan;
    uint64_t *samples; /* For each of `scan.classes`, which ends as 0 if labels are no classes. */
} nnt_class_counts;

int nnt_class_counts_init(nnt_class_counts *counts, nnt_call *call, nnt_store *store,
                          const nnt_stored_dataset *dataset, nnt_error *err);

/* Repeat it until the scan is over. */
int nnt_class_counts_advance(nnt_class_counts *counts, nnt_store *store, nnt_error *err);

/* Whether the numbers are so many, and repeat so little, that they are more likely quantities. */
bool nnt_class_counts_are_scattered(const nnt_class_counts *counts);

/* The dataset_classes request. */
nnt_call_fn nnt_start_dataset_classes;

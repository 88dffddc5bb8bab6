/* Reads the classes of a dataset's samples, a slice at a time, so that others can use the store
 * in between. It goes by the first label, which must be a class number or a one-hot row. */
#pragma once

#include "storage/datasets.h"

enum {
    NNT_MAX_DATASET_CLASSES = 65536
};

/* It holds nothing between slices, and so needs no clearing. */
typedef struct {
    uid_t owner;
    uint64_t dataset;
    uint64_t next_id; /* Samples that are removed before their turn are skipped. */
    uint64_t last_id;
    /* Class numbers are below this. With 0, labels are not read, and every sample is of class 0.
     * A slice that finds a label that is no class sets it to 0, and ends the scan. */
    size_t classes;
} nnt_label_scan;

typedef void nnt_label_visitor(void *context, uint64_t id, size_t class_number);

/* A scan of the samples that the dataset has now. */
nnt_label_scan nnt_label_scan_of(uid_t owner, const nnt_stored_dataset *dataset);

static inline bool nnt_label_scan_is_over(const nnt_label_scan *scan)
{
    return scan->next_id > scan->last_id;
}

/* Visits the next samples in order, for a few milliseconds. */
int nnt_label_scan_advance(nnt_label_scan *scan, nnt_store *store, nnt_label_visitor *visit,
                           void *context, nnt_error *err);

/* Small models and data for the end-to-end tests, and the files that hold them. */
#pragma once

#include <stdbool.h>

#include "tests/support/daemon.h"

enum {
    BLOB_FEATURES = 4,
    BLOB_CLASSES = 3
};

typedef struct {
    const float *values;
    size_t count;
} floats;

/* `descr` and `shape` are as NumPy writes them: "<f4" and "(10, 4)". */
void write_npy(nnt_test_daemon *d, const char *name, const char *descr, const char *shape,
               const void *data, size_t size_bytes);

floats read_npy(nnt_test_daemon *d, const char *name);
floats read_floats(nnt_test_daemon *d, const char *name);

/* Writes NAME.npy and NAME-labels.npy: points scattered around one centre for each class.
 * Sample i has class i % BLOB_CLASSES. */
void write_blobs(nnt_test_daemon *d, const char *name, size_t samples);

/* The same, then added as the dataset NAME. */
void add_blobs(nnt_test_daemon *d, const char *name, size_t samples);

/* Writes classifier.ini, which fits the blobs and has batch norm and dropout, so that its
 * training depends on every kind of saved state. Its batches have 8 samples. */
void write_classifier(nnt_test_daemon *d);

/* The same, then added as the model NAME, always with the same weights. */
void add_classifier(nnt_test_daemon *d, const char *name);

/* Adds a model for the blobs whose weights and optimizer state take about 6 MiB, so that its
 * least budget makes it swap. */
void add_heavy_model(nnt_test_daemon *d, const char *name);

/* The model's current checkpoint, as exported. */
floats weights_of(nnt_test_daemon *d, const char *model);

/* The model's outputs for the samples in the file `input`. */
floats outputs_of(nnt_test_daemon *d, const char *model, const char *input);

bool same_bits(floats a, floats b);

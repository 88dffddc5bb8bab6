/* NNTrainer's .bin files: float32 weights in the model's order with no header, then optionally the
 * tag "adam", Adam's moments, and a trailer of two counters. */
#pragma once

#include "engine/runtime/session.h"

typedef struct {
    uint64_t epoch;     /* Epochs completed. */
    uint64_t iteration; /* Updates made. */
} nnt_bin_counters;

typedef struct {
    int (*write)(void *context, const void *data, size_t size_bytes, nnt_error *err);
    void *context;
} nnt_writer;

/* The file's size tells which parts it has; any other size is refused. */
int nnt_bin_read(nnt_session *session, int fd, nnt_bin_counters *counters, nnt_error *err);

int nnt_bin_write(const nnt_session *session, const nnt_bin_counters *counters,
                  const nnt_writer *writer, nnt_error *err);

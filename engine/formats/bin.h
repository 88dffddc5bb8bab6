/* NNTrainer's .bin files: weights in the model's order with no header, then optionally the tag
 * "adam", Adam's moments, and a trailer of two counters. docs/files.md has the details. */
#pragma once

#include "engine/formats/writer.h"
#include "engine/runtime/session.h"

/* What follows the weights. */
typedef struct {
    uint64_t epoch;     /* Epochs completed. */
    uint64_t iteration; /* Updates made. */
    bool moments;       /* They were read into the session, or are to be written. */
} nnt_bin_tail;

/* The file's size tells which parts it has; any other size is refused. Moments are skipped if the
 * model's optimizer has none. */
int nnt_bin_read(nnt_session *session, int fd, nnt_bin_tail *tail, nnt_error *err);

/* Whether nnt_bin_read() would find a file of the right size. */
bool nnt_bin_fits(const nnt_model *model, int fd);

/* Only a model whose optimizer is adam can write moments. */
int nnt_bin_write(const nnt_session *session, const nnt_bin_tail *tail, const nnt_writer *writer,
                  nnt_error *err);

/* The rules that reading and writing a .bin file share. */
#pragma once

#include "engine/model/model.h"

#define NNT_BIN_TAG "adam"

enum {
    NNT_BIN_TAG_BYTES = sizeof NNT_BIN_TAG - 1,
    NNT_BIN_MOMENTS = 2,
    NNT_BIN_BLOCK_ELEMENTS = 16384, /* So many are converted at a time. */
};

typedef struct {
    uint32_t epoch;
    uint32_t iteration;
} nnt_bin_trailer;

/* Whether it is among the weights. The tuning keys never change what a file holds. */
bool nnt_bin_holds(const nnt_variable *variable);

/* The bytes of one of its elements in the file. */
size_t nnt_bin_element_bytes(const nnt_variable *variable);

/* Whether a file with moments has room for this variable's. */
bool nnt_bin_has_moments(const nnt_variable *variable);

/* The state that holds m (0) or v (1) of a weight, or NULL if the optimizer keeps none for it. */
const nnt_variable *nnt_bin_moment(const nnt_variable *weight, size_t which);

/* NNTrainer saves the epoch just finished during a run, and one more after a complete run. These
 * convert between that number and the epochs completed, so that a round trip changes nothing. */
uint64_t nnt_bin_epoch_to_file(const nnt_model *model, uint64_t completed);
uint64_t nnt_bin_epoch_from_file(const nnt_model *model, uint64_t saved);

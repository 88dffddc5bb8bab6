/* The dynamic loss scale, which stays about as high as gradients allow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    double scale;
    uint64_t good_steps; /* Since it last changed. */
} nnt_loss_scaler;

/* After an overflow. Returns false if the scale is now so low that it cannot be the cause. */
bool nnt_loss_scaler_back_off(nnt_loss_scaler *scaler);

/* After a step whose gradients were finite. */
void nnt_loss_scaler_succeed(nnt_loss_scaler *scaler);

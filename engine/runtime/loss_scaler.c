/* Halves and doubles the loss scale. */
#include "engine/runtime/loss_scaler.h"

#include "engine/model/training.h"

enum {
    GOOD_STEPS_TO_DOUBLE = 2000
};

bool nnt_loss_scaler_back_off(nnt_loss_scaler *scaler)
{
    scaler->scale /= 2;
    scaler->good_steps = 0;
    return scaler->scale >= NNT_LEAST_LOSS_SCALE;
}

void nnt_loss_scaler_succeed(nnt_loss_scaler *scaler)
{
    if (++scaler->good_steps < GOOD_STEPS_TO_DOUBLE)
        return;
    scaler->good_steps = 0;
    if (2 * scaler->scale <= NNT_MOST_LOSS_SCALE)
        scaler->scale *= 2;
}

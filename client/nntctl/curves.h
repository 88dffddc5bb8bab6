/* A run's losses as a chart in text. */
#pragma once

#include <nnt/nnt.h>

/* Draws it in ASCII, to suit the terminal if standard output is one. Says nothing of no epochs. */
void ctl_say_loss_curves(nnt_epoch_info *const *epochs, size_t count);

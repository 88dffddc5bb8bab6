/* The distributions of a checkpoint's weights. */
#pragma once

#include <nnt/nnt.h>

#include "base/region.h"
#include "proto/tensorboard.pb-c.h"

/* Gives an empty summary a histogram of each weight, tagged weights/NAME, in `region`. */
int nnt_summarise_weights(nnt_client *client, const char *model, uint64_t checkpoint,
                          nnt_region *region, Nnt__Tb__Summary *summary, nnt_error *err);

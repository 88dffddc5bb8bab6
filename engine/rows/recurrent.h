/* The recurrent family's rows in the op and layer tables. */
#pragma once

#include "engine/ops/recurrence.h"
#include "engine/ops/zoneout.h"

#define NNT_RECURRENT_OPS(X) X(recurrence) X(recurrence_grad) X(gru_weight_grad) X(zoneout)
#define NNT_RECURRENT_LAYERS(X)                                                                    \
    X(rnn) X(lstm) X(gru) X(rnncell) X(lstmcell) X(grucell) X(zoneout_lstmcell)

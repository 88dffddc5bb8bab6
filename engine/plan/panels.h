/* Weights that never change can be stored as the matrix product wants them: in panels of a few
 * columns. That takes no more memory, and saves packing them again for every request. */
#pragma once

#include "engine/model/model.h"
#include "engine/ops/op.h"

/* Sets `panel_columns` on the weights that gain by it. Call it before the model has a session.
 * From then on the model can only infer, and only with these kernels. */
int nnt_model_store_in_panels(nnt_model *model, const nnt_kernels *kernels, nnt_error *err);

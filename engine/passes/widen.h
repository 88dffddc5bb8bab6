/* The choice of the weights that `frozen_type` applies to. */
#pragma once

#include "engine/model/model.h"

/* Gives the large frozen matrices, tables and filters that form. Call it before anything is
 * planned, and not for a job that must see their exact values. */
int nnt_model_narrow_frozen(nnt_model *model, nnt_error *err);

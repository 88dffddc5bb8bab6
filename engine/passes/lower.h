/* Lowering: from a model's layers to a graph of forward ops. */
#pragma once

#include "engine/model/model.h"

/* The graph borrows from the model. */
int nnt_lower(const nnt_model *model, nnt_mode mode, size_t batch, nnt_graph **out, nnt_error *err);

/* Lowers a new model once, to check its shapes and to fill in its variables and ports. */
int nnt_lower_to_survey(nnt_model *model, nnt_error *err);

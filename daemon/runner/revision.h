/* Chooses the rules under which a new model's ONNX files are read. */
#pragma once

#include "daemon/runner/link.h"
#include "engine/model/model.h"

/* Makes a job's model. Some constants of a network were weights in earlier versions, whose files
 * therefore hold them, trained. A model that is added with such a file gets that version's rules.
 */
int nnt_model_for_weights(const Nnt__Pb__Job *job, nnt_model **out, nnt_error *err);

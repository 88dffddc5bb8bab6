/* Exports a model as an ONNX file, for inference. */
#pragma once

#include "engine/formats/writer.h"
#include "engine/runtime/session.h"

/* The batch axis is dynamic if the model allows, and otherwise has the model's batch_size. */
int nnt_onnx_export(const nnt_session *session, const nnt_writer *writer, nnt_error *err);

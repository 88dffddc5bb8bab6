/* TFLite files with float operators, in both directions. docs/tflite.md has the details. */
#pragma once

#include "engine/formats/writer.h"
#include "engine/runtime/session.h"

/* Writes the model's inference for batches of this size. */
int nnt_tflite_write(const nnt_session *session, size_t batch, const nnt_writer *writer,
                     nnt_error *err);

/* TFLite files with float operators, in both directions. docs/tflite.md has the details. */
#pragma once

#include "engine/formats/writer.h"
#include "engine/network/skeleton.h"
#include "engine/runtime/session.h"

/* Writes the model's inference for batches of this size. */
int nnt_tflite_write(const nnt_session *session, size_t batch, const nnt_writer *writer,
                     nnt_error *err);

/* Translates a file into a checked skeleton, which lives in `region`. As with nnt_onnx_skeleton(),
 * the offsets of its large tensors count from the start of the descriptor. */
int nnt_tflite_skeleton(const nnt_network_file *file, nnt_region *region, nnt_skeleton *out,
                        nnt_error *err);

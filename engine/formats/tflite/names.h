/* The names by which a model's description can call a TFLite file's tensors. */
#pragma once

#include "engine/formats/tflite/file.h"

/* An empty or repeated name gains the tensor's number. Short names are set too. */
int nnt_tfl_make_names_unique(const nnt_tfl_file *file, nnt_region *region, nnt_error *err);

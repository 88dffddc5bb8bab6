/* The result that describes a dataset. */
#pragma once

#include "client/lib/result.h"

extern const nnt_result_type nnt_dataset_result;

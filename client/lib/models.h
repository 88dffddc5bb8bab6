/* Models as results. */
#pragma once

#include "client/lib/result.h"

extern const nnt_result_type nnt_model_result;
extern const nnt_result_type nnt_model_list_result;

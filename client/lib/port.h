/* Inputs, labels and outputs as parts of results. */
#pragma once

#include "client/lib/result.h"

extern const nnt_result_type nnt_port_result;

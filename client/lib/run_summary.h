/* A listed run's summary as a part of a result. */
#pragma once

#include "client/lib/result.h"

extern const nnt_result_type nnt_run_summary_result;

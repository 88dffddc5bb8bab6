/* Figures for each class, as results. */
#pragma once

#include "client/lib/result.h"

extern const nnt_result_type nnt_class_report_result;

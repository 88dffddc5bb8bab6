/* Profiles as results. */
#pragma once

#include "client/lib/result.h"

extern const nnt_result_type nnt_profile_result;

/* Initial values of variables. */
#pragma once

#include "engine/runtime/program.h"

void nnt_initialize(const nnt_machine *machine, const nnt_variable *variable, uint64_t seed);

/* The narrow forms in which frozen weights may be kept, and the op that widens them. */
#pragma once

#include "engine/ops/op.h"

/* What a variable takes in memory and in a file, in its form. A multiple of four. */
size_t nnt_variable_bytes(const nnt_variable *variable);

/* These convert a whole variable in place, in memory that has room for its float32 values. */
void nnt_variable_narrow(const nnt_variable *variable, void *memory);
void nnt_variable_widen(const nnt_variable *variable, void *memory);

/* (a variable's bytes, as int32), with the nnt_type of the result as its attributes. */
extern const nnt_op_def nnt_op_widen;

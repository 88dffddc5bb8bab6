/* Gradient cases for the tensor ops. */
#include "tests/engine/op_cases/cases.h"

const op_case tensor_cases[] = {
    {0},
};

/* Gradient cases for the recurrent ops. */
#include "tests/engine/op_cases/cases.h"

const op_case recurrent_cases[] = {
    {0},
};

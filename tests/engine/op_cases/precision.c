/* Gradient cases for the precision ops. */
#include "tests/engine/op_cases/cases.h"

const op_case precision_cases[] = {
    {0},
};

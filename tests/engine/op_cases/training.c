/* Gradient cases for the training ops. */
#include "tests/engine/op_cases/cases.h"

const op_case training_cases[] = {
    {0},
};

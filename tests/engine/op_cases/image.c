/* Gradient cases for the image ops. */
#include "tests/engine/op_cases/cases.h"

const op_case image_cases[] = {
    {0},
};

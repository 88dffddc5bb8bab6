/* Gradient cases for the attention ops. */
#include "tests/engine/op_cases/cases.h"

const op_case attention_cases[] = {
    {0},
};

/* Gradient cases for the tensor layers. */
#include "tests/engine/layer_cases/cases.h"

const char *const tensor_layer_cases[] = {
    NULL,
};

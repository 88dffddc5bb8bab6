/* Gradient cases for the recurrent layers. */
#include "tests/engine/layer_cases/cases.h"

const char *const recurrent_layer_cases[] = {
    NULL,
};

/* Gradient cases for the precision layers. */
#include "tests/engine/layer_cases/cases.h"

const char *const precision_layer_cases[] = {
    NULL,
};

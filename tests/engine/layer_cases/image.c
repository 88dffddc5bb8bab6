/* Gradient cases for the image layers. */
#include "tests/engine/layer_cases/cases.h"

const char *const image_layer_cases[] = {
    NULL,
};

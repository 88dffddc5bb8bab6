/* Gradient cases for the attention layers. */
#include "tests/engine/layer_cases/cases.h"

const char *const attention_layer_cases[] = {
    NULL,
};

/* Gradient cases for the precision layers. Central differences cannot see through rounding, so
 * test_half.c checks the cast to FP16. */
#include "tests/engine/layer_cases/cases.h"

const char *const precision_layer_cases[] = {
    VECTOR "[x] type=cast",
    IMAGE "[x] type=cast tensor_dtype=FP32",
    NULL,
};

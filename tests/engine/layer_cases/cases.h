/* Gradient cases for layers. Each is a model in the words of harness_read, whose layer [x] is the
 * one under test, with a trained layer in front wherever it has an input gradient. The loss is mse
 * and the batch 3. A list ends with NULL. */
#pragma once

#include <stddef.h>

/* Trained layers called "front" that give 1:1:6, 1:4:6 and 4:5:4. */
#define VECTOR "[in] type=input input_shape=4 [front] type=fully_connected unit=6 "
#define SEQUENCE "[in] type=input input_shape=1:4:3 [front] type=fully_connected unit=6 "
#define IMAGE "[in] type=input input_shape=2:5:4 [front] type=conv2d filters=4 kernel_size=1,1 "

/* After VECTOR or SEQUENCE: a second such layer, called "other", with values from 0 to 1. */
#define OTHER "[other] type=fully_connected unit=6 input_layers=in activation=sigmoid "

extern const char *const core_layer_cases[];
extern const char *const tensor_layer_cases[];
extern const char *const image_layer_cases[];
extern const char *const attention_layer_cases[];
extern const char *const recurrent_layer_cases[];
extern const char *const precision_layer_cases[];

/* All of those, ending with NULL. */
extern const char *const *const layer_case_lists[];

/* The list of all layers. */
#include "engine/layers/layer.h"
#include "engine/rows/attention.h"
#include "engine/rows/image.h"
#include "engine/rows/precision.h"
#include "engine/rows/recurrent.h"
#include "engine/rows/tensor.h"
#include "engine/rows/training.h"

#define LAYERS(X)                                                                                  \
    X(activation)                                                                                  \
    X(addition)                                                                                    \
    X(batch_normalization)                                                                         \
    X(conv2d)                                                                                      \
    X(cross_sigmoid)                                                                               \
    X(cross_softmax)                                                                               \
    X(dropout)                                                                                     \
    X(flatten)                                                                                     \
    X(fully_connected)                                                                             \
    X(mse)                                                                                         \
    X(pooling2d)                                                                                   \
    NNT_TENSOR_LAYERS(X)                                                                           \
    NNT_IMAGE_LAYERS(X)                                                                            \
    NNT_ATTENTION_LAYERS(X)                                                                        \
    NNT_RECURRENT_LAYERS(X)                                                                        \
    NNT_TRAINING_LAYERS(X)                                                                         \
    NNT_PRECISION_LAYERS(X)

#define DECLARE(type) extern const nnt_layer_def nnt_layer_##type;
#define ADDRESS(type) &nnt_layer_##type,

LAYERS(DECLARE)

const nnt_layer_def *const nnt_layer_table[] = {&nnt_layer_input, LAYERS(ADDRESS) NULL};

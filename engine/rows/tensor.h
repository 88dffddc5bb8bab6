/* The tensor family's rows in the op and layer tables. */
#pragma once

#include "engine/ops/activation.h"
#include "engine/ops/batch_matmul.h"
#include "engine/ops/binary.h"
#include "engine/ops/broadcast.h"
#include "engine/ops/lookup.h"
#include "engine/ops/movement.h"
#include "engine/ops/parts.h"
#include "engine/ops/positions.h"
#include "engine/ops/unary.h"

#define NNT_TENSOR_OPS(X)                                                                          \
    X(concat)                                                                                      \
    X(slice) X(channel_shuffle) X(expand) X(reduce) X(broadcast_add) X(subtract) X(multiply)       \
        X(divide) X(affine) X(sqrt) X(pow) X(sin) X(cos) X(tan) X(batch_matmul) X(embedding)       \
            X(embedding_grad) X(gather) X(gather_grad) X(positions) X(leaky_relu)                  \
                X(leaky_relu_grad) X(elu) X(elu_grad) X(selu) X(selu_grad) X(softplus)             \
                    X(softplus_grad) X(swish) X(swish_grad) X(gelu) X(gelu_grad) X(tanh_gelu)      \
                        X(tanh_gelu_grad) X(sigmoid_gelu) X(sigmoid_gelu_grad) X(mish)             \
                            X(mish_grad)

#define NNT_TENSOR_LAYERS(X)                                                                       \
    X(add)                                                                                         \
    X(channel_shuffle) X(concat) X(cos) X(divide) X(embedding) X(gather) X(identity) X(matmul)     \
        X(multiout) X(multiply) X(negative) X(permute) X(positional_encoding) X(pow)               \
            X(reduce_mean) X(reduce_sum) X(reshape) X(sin) X(slice) X(split) X(sqrt) X(subtract)   \
                X(swiglu) X(tan)

/* The image family's rows in the op and layer tables. */
#pragma once

#include "engine/ops/centroid.h"
#include "engine/ops/conv.h"
#include "engine/ops/grouped_conv.h"
#include "engine/ops/layer_norm.h"
#include "engine/ops/loss.h"
#include "engine/ops/preprocess.h"
#include "engine/ops/stretch.h"

#define NNT_IMAGE_OPS(X)                                                                           \
    X(conv_transpose)                                                                              \
    X(grouped_conv) X(grouped_conv_grad_input) X(grouped_conv_grad_filter) X(stretch)              \
        X(stretch_grad) X(cycle) X(cycle_grad) X(layer_norm) X(layer_norm_grad) X(random_flip)     \
            X(random_translate) X(unit_norm) X(class_totals) X(update_centroids)                   \
                X(centroid_scores) X(kld) X(kld_grad) X(constant_derivative)

#define NNT_IMAGE_LAYERS(X)                                                                        \
    X(centroid_knn)                                                                                \
    X(constant_derivative) X(conv1d) X(conv2dtranspose) X(depthwiseconv2d) X(kld)                  \
        X(layer_normalization) X(preprocess_flip) X(preprocess_l2norm) X(preprocess_translate)     \
            X(rmsnorm) X(tensor) X(upsample2d) X(weight)

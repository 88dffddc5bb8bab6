/* The list of all layers. */
#include "engine/layers/layer.h"

#define LAYERS(X)                                                                                  \
    X(activation)                                                                                  \
    X(add)                                                                                         \
    X(addition)                                                                                    \
    X(attention)                                                                                   \
    X(batch_normalization)                                                                         \
    X(cast)                                                                                        \
    X(centroid_knn)                                                                                \
    X(channel_shuffle)                                                                             \
    X(concat)                                                                                      \
    X(constant_derivative)                                                                         \
    X(conv1d)                                                                                      \
    X(conv2d)                                                                                      \
    X(conv2dtranspose)                                                                             \
    X(cos)                                                                                         \
    X(cross_sigmoid)                                                                               \
    X(cross_softmax)                                                                               \
    X(depthwiseconv2d)                                                                             \
    X(divide)                                                                                      \
    X(dropout)                                                                                     \
    X(embedding)                                                                                   \
    X(flatten)                                                                                     \
    X(fully_connected)                                                                             \
    X(gather)                                                                                      \
    X(gru)                                                                                         \
    X(grucell)                                                                                     \
    X(identity)                                                                                    \
    X(kld)                                                                                         \
    X(layer_normalization)                                                                         \
    X(lstm)                                                                                        \
    X(lstmcell)                                                                                    \
    X(matmul)                                                                                      \
    X(mol_attention)                                                                               \
    X(mse)                                                                                         \
    X(multi_head_attention)                                                                        \
    X(multiout)                                                                                    \
    X(multiply)                                                                                    \
    X(negative)                                                                                    \
    X(permute)                                                                                     \
    X(pooling2d)                                                                                   \
    X(positional_encoding)                                                                         \
    X(pow)                                                                                         \
    X(preprocess_flip)                                                                             \
    X(preprocess_l2norm)                                                                           \
    X(preprocess_translate)                                                                        \
    X(reduce_mean)                                                                                 \
    X(reduce_sum)                                                                                  \
    X(reshape)                                                                                     \
    X(rmsnorm)                                                                                     \
    X(rnn)                                                                                         \
    X(rnncell)                                                                                     \
    X(sin)                                                                                         \
    X(slice)                                                                                       \
    X(split)                                                                                       \
    X(sqrt)                                                                                        \
    X(subtract)                                                                                    \
    X(swiglu)                                                                                      \
    X(tan)                                                                                         \
    X(tensor)                                                                                      \
    X(upsample2d)                                                                                  \
    X(weight)                                                                                      \
    X(zoneout_lstmcell)

#define DECLARE(type) extern const nnt_layer_def nnt_layer_##type;
#define ADDRESS(type) &nnt_layer_##type,

LAYERS(DECLARE)

const nnt_layer_def *const nnt_layer_table[] = {&nnt_layer_input, LAYERS(ADDRESS) NULL};

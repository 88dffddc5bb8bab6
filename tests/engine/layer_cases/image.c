/* Gradient cases for the image layers. */
#include "tests/engine/layer_cases/cases.h"

/* A trained layer that gives 4:1:7. */
#define SIGNAL "[in] type=input input_shape=2:1:7 [front] type=conv1d filters=4 kernel_size=1 "

/* For layers with no input gradient: an input in front, and a trained layer behind or beside. */
#define RAW "[in] type=input input_shape=2:3:4 "
#define BEHIND " [out] type=fully_connected unit=2"
#define BESIDE BEHIND " input_layers=in [model] loss=mse"

const char *const image_layer_cases[] = {
    SIGNAL "[x] type=conv1d filters=3 kernel_size=3 dilation=2 padding=causal",
    SIGNAL "[x] type=conv1d filters=2 kernel_size=2 stride=2 padding=same groups=2",
    SIGNAL "[x] type=conv1d filters=4 kernel_size=3 padding=2,1 groups=4 disable_bias=true",
    IMAGE "[x] type=conv2d filters=6 kernel_size=2,3 groups=2 padding=1 activation=tanh",
    IMAGE "[x] type=depthwiseconv2d kernel_size=3,3 stride=2,1 dilation=1,2 padding=same",
    IMAGE "[x] type=depthwiseconv2d filters=8 kernel_size=2,2 disable_bias=true",
    IMAGE "[x] type=conv2dtranspose filters=2 kernel_size=3,2 stride=2,1 dilation=1,2 padding=1,0",
    IMAGE "[x] type=conv2dtranspose filters=3 kernel_size=2,2 padding=same disable_bias=true",
    IMAGE "[x] type=upsample2d upsample=nearest kernel_size=2,1",
    IMAGE "[x] type=upsample2d upsample=bilinear kernel_size=2,3",
    IMAGE "[x] type=batch_normalization freeze_statistics=true",
    SEQUENCE "[x] type=layer_normalization axis=3",
    IMAGE "[x] type=layer_normalization axis=1",
    IMAGE "[x] type=layer_normalization axis=3,1 epsilon=0.1",
    IMAGE "[x] type=layer_normalization axis=1,2,3",
    SEQUENCE "[x] type=rmsnorm",
    IMAGE "[x] type=rmsnorm axis=2 epsilon=0.1",
    RAW "[x] type=preprocess_flip" BEHIND,
    RAW "[x] type=preprocess_translate random_translate=0.3" BEHIND,
    RAW "[x] type=preprocess_l2norm" BEHIND,
    RAW "[x] type=centroid_knn num_class=3" BESIDE,
    VECTOR "[x] type=weight dim=6 weight_name=w "
           "[sum] type=addition input_layers=front,x",
    "[x] type=weight dim=2:1:2:3 weight_name=w input_shape=1" BEHIND,
    "[x] type=tensor dim=2:3 input_shape=6" BEHIND,
    SEQUENCE "activation=softmax [x] type=kld",
    VECTOR "activation=sigmoid [x] type=kld",
    /* Its gradient is that of its input's sum, which a softmax makes as constant as the loss. */
    VECTOR "activation=softmax [x] type=constant_derivative" BESIDE,
    NULL,
};

/* Gradient cases for the layers of dense and convolutional networks. */
#include "tests/engine/layer_cases/cases.h"

const char *const core_layer_cases[] = {
    "[x] type=input input_shape=5 normalization=true [out] type=fully_connected unit=2",
    VECTOR "[x] type=activation activation=tanh",
    VECTOR OTHER "[x] type=addition input_layers=front,other,front",
    SEQUENCE "[x] type=fully_connected unit=3 activation=softmax",
    VECTOR "[x] type=fully_connected unit=3 weight_regularizer=l2norm",
    VECTOR "[x] type=fully_connected unit=3 lora_rank=2 lora_alpha=3",
    VECTOR
    "[x] type=fully_connected unit=6 activation=tanh [y] type=fully_connected unit=6 shared_from=x",
    SEQUENCE "[x] type=fully_connected unit=3 distribute=true",
    SEQUENCE "[x] type=batch_normalization distribute=true",
    SEQUENCE "[x] type=cross_softmax distribute=true",
    IMAGE "[x] type=batch_normalization activation=tanh [y] type=batch_normalization shared_from=x",
    "[model] tensor_format=nhwc " IMAGE "[x] type=conv2d filters=2 kernel_size=2,2",
    IMAGE "[x] type=conv2d filters=3 kernel_size=3,2 stride=2,1 dilation=1,2 padding=same",
    IMAGE "[x] type=pooling2d pooling=max pool_size=2,2 padding=1,0",
    IMAGE "[x] type=pooling2d pooling=average pool_size=3,3 padding=0,2,0,1",
    IMAGE "[x] type=pooling2d pooling=global_max",
    IMAGE "[x] type=pooling2d pooling=global_average",
    IMAGE "[x] type=batch_normalization",
    IMAGE "[x] type=batch_normalization axis=2",
    VECTOR "[x] type=batch_normalization",
    IMAGE "[x] type=flatten start_dimension=1 end_dimension=2",
    IMAGE "[x] type=dropout dropout_rate=0.3",
    VECTOR "[x] type=mse",
    SEQUENCE "[x] type=cross_softmax",
    VECTOR "[x] type=cross_sigmoid",
    NULL,
};

const char *const *const layer_case_lists[] = {
    core_layer_cases,
    tensor_layer_cases,
    image_layer_cases,
    attention_layer_cases,
    recurrent_layer_cases,
    precision_layer_cases,
    NULL,
};

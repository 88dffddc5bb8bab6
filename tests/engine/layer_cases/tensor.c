/* Gradient cases for the tensor layers. */
#include "tests/engine/layer_cases/cases.h"

/* After IMAGE: "gate" is 4:1:1 and "mask" 1:5:4, both from 0 to 1. */
#define GATE "[gate] type=conv2d filters=4 kernel_size=5,4 input_layers=in activation=sigmoid "
#define MASK "[mask] type=conv2d filters=1 kernel_size=1,1 input_layers=in activation=sigmoid "

#define POSITIVE VECTOR "activation=sigmoid "

const char *const tensor_layer_cases[] = {
    IMAGE "[x] type=activation activation=leaky_relu",
    IMAGE "[x] type=activation activation=gelu",
    VECTOR "[x] type=activation activation=swish",
    VECTOR "[x] type=activation activation=tanh_gelu",
    VECTOR "[x] type=activation activation=sigmoid_gelu",
    VECTOR "[x] type=activation activation=softplus",
    VECTOR "[x] type=activation activation=mish",
    VECTOR "[x] type=activation activation=elu",
    VECTOR "[x] type=activation activation=selu",
    SEQUENCE OTHER "[x] type=swiglu input_layers=front,other",

    VECTOR OTHER "[x] type=add input_layers=front,other inplace=true inplace_direction=left",
    IMAGE GATE "[x] type=add input_layers=front,gate",
    IMAGE GATE MASK "[x] type=subtract input_layers=mask,gate",
    IMAGE GATE "[x] type=multiply input_layers=front,gate inplace_direction=right",
    VECTOR "[x] type=multiply input_layers=front,front",
    IMAGE MASK "[x] type=divide input_layers=front,mask",
    VECTOR "[x] type=pow",
    VECTOR "[x] type=pow exponent=3 inplace=true",
    POSITIVE "[x] type=pow exponent=-0.5",
    POSITIVE "[x] type=sqrt inplace=true",
    IMAGE "[x] type=sin",
    VECTOR "[x] type=cos",
    POSITIVE "[x] type=tan",
    VECTOR "[x] type=negative",
    SEQUENCE OTHER "[t] type=permute direction=1,3,2 [x] type=matmul input_layers=front,t",
    IMAGE MASK "[t] type=permute direction=1,3,2 [x] type=matmul input_layers=front,t",
    IMAGE MASK "[t] type=permute direction=1,3,2 [x] type=matmul input_layers=t,front",

    IMAGE "[x] type=reduce_mean axis=1",
    IMAGE "[x] type=reduce_mean axis=2",
    SEQUENCE "[x] type=reduce_sum axis=3",
    VECTOR "[x] type=reduce_sum axis=1",

    IMAGE MASK "[x] type=concat input_layers=front,mask,in axis=1",
    IMAGE "[x] type=concat input_layers=front,front",
    SEQUENCE OTHER "[x] type=concat input_layers=front,other",
    IMAGE "[x] type=slice axis=1 start_index=2 end_index=4",
    SEQUENCE "[x] type=slice axis=3 start_index=3 end_index=7",
    IMAGE "[x] type=split axis=1 split_number=2 [out] type=multiply input_layers=x(1),x(0)",
    SEQUENCE "[x] type=split axis=2 [out] type=concat input_layers=x(2),x,x(3),x(1),x(2)",
    VECTOR OTHER "[x] type=identity input_layers=front,other "
                 "[out] type=subtract input_layers=x(1),x(0)",
    VECTOR "[x] type=multiout [out] type=multiply input_layers=x(0),x(1)",

    IMAGE "[x] type=reshape target_shape=2:10:4",
    IMAGE "[x] type=reshape target_shape=-1",
    IMAGE "[x] type=permute direction=3,1,2",
    IMAGE "[x] type=channel_shuffle split_number=2",

    SEQUENCE "[x] type=positional_encoding max_timestep=9",
    SEQUENCE "[index] type=input input_shape=1:2:5 [x] type=gather axis=2 input_layers=front,index",
    "[index] type=input input_shape=5 [x] type=embedding in_dim=4 out_dim=3 "
    "weight_regularizer=l2norm [out] type=fully_connected unit=2",
    NULL,
};

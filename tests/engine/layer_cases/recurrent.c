/* Gradient cases for the recurrent layers. */
#include "tests/engine/layer_cases/cases.h"

/* After VECTOR: trained states "h" and "c" of three units. */
#define HIDDEN "[h] type=fully_connected unit=3 input_layers=in "
#define STATES HIDDEN "[c] type=fully_connected unit=3 input_layers=in "
#define BOTH_OUTPUTS " [sum] type=addition input_layers=x(0),x(1)"

const char *const recurrent_layer_cases[] = {
    SEQUENCE "[x] type=rnn unit=3",
    SEQUENCE "[x] type=rnn unit=3 return_sequences=true dropout_rate=0.3 integrate_bias=true",
    SEQUENCE "[x] type=rnn unit=5 hidden_state_activation=relu disable_bias=true",
    SEQUENCE "[x] type=rnn unit=2 hidden_state_activation=leaky_relu return_sequences=true",
    SEQUENCE "[x] type=rnn unit=2 hidden_state_activation=selu return_sequences=true",
    SEQUENCE "[x] type=lstm unit=2 max_timestep=4",
    SEQUENCE "[x] type=lstm unit=2 bidirectional=true return_sequences=true dropout_rate=0.3",
    SEQUENCE "[x] type=lstm unit=2 bidirectional=true integrate_bias=true",
    SEQUENCE "[x] type=lstm unit=2 hidden_state_activation=elu recurrent_activation=tanh",
    SEQUENCE "[x] type=gru unit=2 return_sequences=true dropout_rate=0.3",
    SEQUENCE "[x] type=gru unit=2 reset_after=false hidden_state_activation=softplus",
    SEQUENCE "[x] type=gru unit=2 integrate_bias=true hidden_state_activation=none",
    SEQUENCE "[x] type=rnn unit=3 hidden_state_activation=softmax return_sequences=true",
    SEQUENCE "[x] type=rnn unit=3 hidden_state_activation=gelu dropout_rate=0.3",
    SEQUENCE "[x] type=lstm unit=3 hidden_state_activation=softmax recurrent_activation=softmax",
    SEQUENCE
    "[x] type=lstm unit=2 hidden_state_activation=swish bidirectional=true return_sequences=true",
    SEQUENCE "[x] type=lstm unit=2 hidden_state_activation=none recurrent_activation=mish",
    SEQUENCE "[x] type=gru unit=3 hidden_state_activation=tanh_gelu recurrent_activation=softmax",
    SEQUENCE "[x] type=gru unit=2 recurrent_activation=sigmoid_gelu reset_after=false",
    VECTOR HIDDEN "[x] type=rnncell unit=3 input_layers=front,h hidden_state_activation=mish",
    VECTOR HIDDEN "[x] type=grucell unit=3 input_layers=front,h recurrent_activation=swish",
    VECTOR STATES "[x] type=lstmcell unit=3 input_layers=front,h,c hidden_state_activation=gelu "
                  "recurrent_activation=tanh_gelu" BOTH_OUTPUTS,
    VECTOR HIDDEN "[x] type=rnncell unit=3 input_layers=front,h dropout_rate=0.3",
    VECTOR HIDDEN "[x] type=grucell unit=3 input_layers=front,h",
    VECTOR HIDDEN "[x] type=grucell unit=3 input_layers=front,h reset_after=false",
    VECTOR STATES "[x] type=lstmcell unit=3 input_layers=front,h,c" BOTH_OUTPUTS,
    VECTOR STATES
    "[x] type=zoneout_lstmcell unit=3 input_layers=front,h,c max_timestep=2 "
    "timestep=1 hidden_state_zoneout_rate=0.4 cell_state_zoneout_rate=0.3" BOTH_OUTPUTS,
    NULL,
};

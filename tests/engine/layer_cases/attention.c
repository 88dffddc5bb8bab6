/* Gradient cases for the attention layers. */
#include "tests/engine/layer_cases/cases.h"

/* More queries than one block holds. */
#define LONG "[in] type=input input_shape=1:150:2 [front] type=fully_connected unit=2 "

/* Trained layers that give 1:3:6 and 2:4:3. */
#define MEMORY "[in2] type=input input_shape=1:3:2 [memory] type=fully_connected unit=6 "
#define MASK "[in3] type=input input_shape=2:4:2 [mask] type=fully_connected unit=3 "

#define STATE "[state] type=fully_connected unit=2 input_layers=in "
#define MULTI_HEAD "[x] type=multi_head_attention "
#define MOL "[x] type=mol_attention unit=3 mol_k=2 "

const char *const attention_layer_cases[] = {
    SEQUENCE "[x] type=attention input_layers=front,front",
    SEQUENCE MEMORY "[x] type=attention input_layers=front,memory scaled_dot_product=true",
    SEQUENCE OTHER "[x] type=attention input_layers=front,in,other causal_mask=true",
    SEQUENCE MASK "[x] type=attention input_layers=mask,front,in",
    LONG "[x] type=attention input_layers=front,front causal_mask=true",

    SEQUENCE OTHER MULTI_HEAD "input_layers=front,other,other num_heads=2",
    SEQUENCE MEMORY MASK MULTI_HEAD
    "input_layers=front,memory,in2,mask num_heads=2 projected_key_dim=2 projected_value_dim=3 "
    "output_shape=4 disable_bias=true dropout_rate=0.3",
    SEQUENCE MULTI_HEAD "input_layers=front,in,in num_heads=2 output_shape=4 dropout_rate=0.3 "
                        "return_attention_weight=before [sum] type=addition input_layers=x(0),x(1)",
    SEQUENCE MULTI_HEAD
    "input_layers=front,in,in num_heads=3 dropout_rate=0.3 return_attention_weight=after "
    "average_attention_weight=false [out] type=fully_connected unit=2 input_layers=x(1)",
    LONG MULTI_HEAD "input_layers=front,front,front num_heads=2 dropout_rate=0.5",

    VECTOR STATE MEMORY MOL "input_layers=front,memory,state",
    VECTOR STATE MEMORY "[index] type=input input_shape=1 " MOL
                        "input_layers=front,memory,state,index "
                        "[next] type=mol_attention unit=2 mol_k=2 input_layers=x(0),memory,x(1)",
    NULL,
};

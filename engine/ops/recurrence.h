/* The part of a recurrent layer that must go step by step. The product of all the steps' inputs
 * with their weights is an ordinary matmul before it. */
#pragma once

#include "engine/ops/dropout.h"
#include "engine/ops/op.h"

/* With x the projected input, a = x + h W + b, f the state's activation and s that of the gates: */
typedef enum {
    NNT_CELL_RNN,  /* h = f(a) */
    NNT_CELL_LSTM, /* Gates i, f, g, o:  c = s(a_f) c + s(a_i) f(a_g),  h = s(a_o) f(c) */
    /* Gates z, r, g:  z = s(a_z),  r = s(a_r),  h = z h + (1 - z) g,  where */
    NNT_CELL_GRU_RESET_AFTER,  /* g = f(x_g + r (h W_g + b_g)) */
    NNT_CELL_GRU_RESET_BEFORE, /* g = f(x_g + (r h) W_g + b_g) */
} nnt_cell_kind;

size_t nnt_cell_gates(nnt_cell_kind cell);

typedef enum {
    NNT_CELL_LINEAR,
    NNT_CELL_SOFTMAX, /* Along the units of one gate. */
    NNT_CELL_RELU,
    NNT_CELL_SIGMOID,
    NNT_CELL_TANH,
    NNT_CELL_LEAKY_RELU,
    NNT_CELL_ELU,
    NNT_CELL_SELU,
    NNT_CELL_SOFTPLUS,
    /* The slope of these does not follow from their result. With one of them, a step keeps the sums
     * that enter its gates' activations, and the gradient activates them again. */
    NNT_CELL_SWISH,
    NNT_CELL_GELU,
    NNT_CELL_TANH_GELU,
    NNT_CELL_SIGMOID_GELU,
    NNT_CELL_MISH,
} nnt_cell_activation;

/* In that order, ending with NULL. */
extern const char *const nnt_cell_activation_names[];

typedef struct {
    nnt_cell_kind cell;
    nnt_cell_activation state_activation;
    nnt_cell_activation gate_activation;
    bool reverse; /* Goes from the last step to the first. Sequences keep their order. */
    nnt_dropout_attrs dropout; /* Of each h, also as the next step sees it. */
} nnt_recurrence_attrs;

/* For N samples, T steps, U units and G gates. Any axes between the first and the last count as
 * T. */
enum {
    NNT_RECURRENCE_PROJECTED,    /* [N,T,G U] */
    NNT_RECURRENCE_WEIGHT,       /* [U,G U] */
    NNT_RECURRENCE_BIAS,         /* [G U], optional. */
    NNT_RECURRENCE_FIRST_HIDDEN, /* [N,U]; zeros if absent. */
    NNT_RECURRENCE_FIRST_CELL,   /* The same, for an LSTM. */
    NNT_RECURRENCE_INPUTS,
};

/* Only those that something reads take any memory. */
enum {
    NNT_RECURRENCE_SEQUENCE,    /* [N,T,U]: h after each step. */
    NNT_RECURRENCE_LAST_HIDDEN, /* [N,1,U] */
    NNT_RECURRENCE_LAST_CELL,   /* [N,1,U] */
    /* The rest are for the gradient. */
    NNT_RECURRENCE_GATES,    /* [N,T,G U], activated or as sums. They overwrite the projection. */
    NNT_RECURRENCE_PREVIOUS, /* [N,T,U]: h before each step. */
    NNT_RECURRENCE_MEMO,     /* [N,T,U]: an LSTM's c before each step, or a GRU's term in h of g. */
    NNT_RECURRENCE_OUTPUTS,
};

extern const nnt_op_def nnt_op_recurrence;

/* The inputs of the gradient. Only the first two are always there. */
enum {
    NNT_RECURRENCE_GRAD_GATES,
    NNT_RECURRENCE_GRAD_WEIGHT,
    NNT_RECURRENCE_GRAD_PREVIOUS,
    NNT_RECURRENCE_GRAD_MEMO,
    NNT_RECURRENCE_GRAD_D_SEQUENCE,
    NNT_RECURRENCE_GRAD_D_LAST_HIDDEN,
    NNT_RECURRENCE_GRAD_D_LAST_CELL,
    NNT_RECURRENCE_GRAD_INPUTS,
};

enum {
    NNT_RECURRENCE_D_PROJECTED, /* It overwrites the gates. */
    NNT_RECURRENCE_D_PRODUCT,   /* Of h W + b. Only for a reset after it, where the two differ. */
    NNT_RECURRENCE_D_FIRST_HIDDEN,
    NNT_RECURRENCE_D_FIRST_CELL,
    NNT_RECURRENCE_GRAD_OUTPUTS,
};

extern const nnt_op_def nnt_op_recurrence_grad;

/* (d projected, previous, memo) -> dW for a reset before the product, where W_g has an operand of
 * its own. Other cells' dW is a matmul. */
extern const nnt_op_def nnt_op_gru_weight_grad;

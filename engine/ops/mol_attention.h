/* Attention by position, through a mixture of logistic distributions that only moves forward. */
#pragma once

#include "engine/ops/op.h"

/* (mixture, value, state, optional lengths) -> (the weighted sum of the value's rows, new state).
 *
 * With K components, a sample has a value [steps, width], a state of K positions, one length, and a
 * mixture of 3 K numbers: the logarithms of the advances, the logarithms of the spreads, and the
 * logits of the shares. Row t, counted from 1, is weighted by the mixture's mass between t - 1/2
 * and t + 1/2, or by zero if t is above the length. */
extern const nnt_op_def nnt_op_mol_attention;

/* (mixture, value, state, optional lengths, dy, optional gradient of the new state)
 * -> dmixture, dstate, dvalue. */
extern const nnt_op_def nnt_op_mol_attention_grad;

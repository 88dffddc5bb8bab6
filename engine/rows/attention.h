/* The attention family's rows in the op and layer tables. */
#pragma once

#include "engine/ops/attention.h"
#include "engine/ops/mol_attention.h"

#define NNT_ATTENTION_OPS(X) X(attention) X(attention_grad) X(mol_attention) X(mol_attention_grad)
#define NNT_ATTENTION_LAYERS(X) X(attention) X(mol_attention) X(multi_head_attention)

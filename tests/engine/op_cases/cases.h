/* Gradient cases for ops. Each builds a small graph from trained variables. */
#pragma once

#include "engine/graph/graph.h"

typedef struct {
    nnt_graph *graph;
    nnt_variables variables;
    size_t variant;
} case_builder;

/* A table ends with a row of zeros. */
typedef struct {
    const nnt_op_def *op;
    nnt_tensor *(*build)(case_builder *b, const nnt_op_def *op);
    size_t variants; /* It is built for each variant below this. */
} op_case;

/* A trained variable with values around 0, and a frozen or trained one with positive values. */
nnt_tensor *case_variable(case_builder *b, nnt_shape shape);
nnt_tensor *case_positive(case_builder *b, nnt_shape shape, bool trained);

/* `op` of one variable, with no attributes. */
nnt_tensor *case_unary(case_builder *b, const nnt_op_def *op);

extern const op_case core_cases[];
extern const op_case tensor_cases[];
extern const op_case image_cases[];
extern const op_case attention_cases[];
extern const op_case recurrent_cases[];
extern const op_case training_cases[];
extern const op_case precision_cases[];
extern const op_case general_cases[];
extern const op_case logits_cases[];

/* The rules that turn our ops into ONNX nodes. To export another op, add a row to a family. */
#pragma once

#include "engine/formats/onnx/draft.h"
#include "engine/ops/op.h"
#include "engine/ops/recurrence.h"

/* One of our nodes, being exported. Every value is float32, with its tensor's logical shape. */
typedef struct {
    nnt_draft *draft;
    const nnt_session *session;
    const nnt_node *node;
    const void *attrs;
    const char *op_type;       /* The rule's. */
    nnt_draft_value **values;  /* By tensor id. */
    nnt_draft_value **weights; /* By variable index. */
} nnt_onnx_step;

typedef struct {
    const nnt_op_def *op;
    /* Returns output 0, or NULL if ONNX has nothing for this node. */
    nnt_draft_value *(*export)(const nnt_onnx_step *at);
    const char *op_type;
} nnt_onnx_rule;

/* Each ends with a row of zeros. */
extern const nnt_onnx_rule nnt_onnx_math_rules[], nnt_onnx_formula_rules[],
    nnt_onnx_movement_rules[], nnt_onnx_layer_rules[], nnt_onnx_sequence_rules[];

/* These give NULL for what is absent. All but the first also reshape. */
nnt_draft_value *nnt_onnx_input(const nnt_onnx_step *at, size_t input);
nnt_draft_value *nnt_onnx_input_as(const nnt_onnx_step *at, size_t input, nnt_shape shape);
nnt_draft_value *nnt_onnx_tensor_as(const nnt_onnx_step *at, const nnt_tensor *tensor,
                                    nnt_shape shape);

/* A variable is written once, in the shape of its first use. */
nnt_draft_value *nnt_onnx_weight(const nnt_onnx_step *at, const nnt_variable *variable,
                                 nnt_shape shape);

/* `y`, which has `shape`, in the shape of output 0. */
nnt_draft_value *nnt_onnx_result(const nnt_onnx_step *at, nnt_draft_value *y, nnt_shape shape);

/* Gives any output its value, and returns that. */
nnt_draft_value *nnt_onnx_set(const nnt_onnx_step *at, size_t output, nnt_draft_value *y);

/* The rule for an op that is one node of the rule's type, with the same inputs. */
nnt_draft_value *nnt_onnx_direct(const nnt_onnx_step *at);

/* A softmax goes along the last axis. */
nnt_draft_value *nnt_onnx_activate(nnt_draft *draft, nnt_cell_activation activation,
                                   nnt_draft_value *x);

/* For a concat of the products with each tile of a weight: one product. Otherwise NULL. */
nnt_draft_value *nnt_onnx_join_tiles(const nnt_onnx_step *at);
